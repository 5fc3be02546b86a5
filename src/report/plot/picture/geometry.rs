//! Points and turned rectangles, in pixels from the top left.

use std::ops::{Add, Mul, Sub};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Xy(pub f64, pub f64);

pub const RIGHT: Xy = Xy(1.0, 0.0);
pub const UP: Xy = Xy(0.0, -1.0);

impl Xy {
    pub fn length(self) -> f64 {
        self.0.hypot(self.1)
    }

    pub fn direction(self) -> Self {
        if self.length() > 0.0 {
            self * self.length().recip()
        } else {
            RIGHT
        }
    }

    /// A quarter turn: upwards, if `self` is the direction of a text.
    pub fn across(self) -> Self {
        Self(self.1, -self.0)
    }

    fn dot(self, other: Self) -> f64 {
        self.0 * other.0 + self.1 * other.1
    }
}

impl Add for Xy {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl Sub for Xy {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }
}

impl Mul<f64> for Xy {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self(self.0 * factor, self.1 * factor)
    }
}

impl std::fmt::Display for Xy {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:.1} {:.1}", self.0, self.1)
    }
}

#[derive(Clone, Copy)]
pub struct Block {
    pub centre: Xy,
    /// The direction of its width.
    pub along: Xy,
    /// Half its width, and half its height.
    pub half: Xy,
}

impl Block {
    pub fn upright(centre: Xy, half: Xy) -> Self {
        Self {
            centre,
            along: RIGHT,
            half,
        }
    }

    pub fn line(from: Xy, to: Xy) -> Self {
        Self {
            centre: (from + to) * 0.5,
            along: (to - from).direction(),
            half: Xy((to - from).length() / 2.0, 0.5),
        }
    }

    /// How far it extends from its centre in a direction.
    pub fn reach(&self, direction: Xy) -> f64 {
        self.half.0 * self.along.dot(direction).abs()
            + self.half.1 * self.along.across().dot(direction).abs()
    }

    /// Two rectangles are apart only if the direction of some side separates them.
    pub fn overlaps(&self, other: &Self) -> bool {
        let offset = other.centre - self.centre;
        let sides = [
            self.along,
            self.along.across(),
            other.along,
            other.along.across(),
        ];
        sides
            .into_iter()
            .all(|side| offset.dot(side).abs() < self.reach(side) + other.reach(side))
    }

    pub fn holds(&self, other: &Self) -> bool {
        let offset = other.centre - self.centre;
        let sides = [self.along, self.along.across()];
        sides
            .into_iter()
            .all(|side| offset.dot(side).abs() + other.reach(side) <= self.reach(side))
    }

    pub fn corners(&self) -> [Xy; 4] {
        let (along, across) = (self.along * self.half.0, self.along.across() * self.half.1);
        [
            along + across,
            along - across,
            (along + across) * -1.0,
            across - along,
        ]
        .map(|corner| self.centre + corner)
    }
}

/// In pixels. Across two columns of a paper, the labels come to about 8 points.
pub(super) const WIDTH: f64 = 720.0;
pub(super) const LEFT: f64 = 76.0;
