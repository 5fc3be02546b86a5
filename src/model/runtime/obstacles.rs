//! Why a loop is scalar, and what removes each cause.

use super::build::{Ability, Build};
use super::work::chain::{is_index, is_sum};
use super::work::{Operation, Work};
use crate::profile::detail::LoopShape;

/// With fewer iterations than this for each entry, a loop spends its time outside its vector code.
pub const FEW_TRIPS: f64 = 8.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Dependence,
    EarlyExit,
    Atomic,
    Call,
    /// A call that was never made.
    Check,
    Scatter,
    FewTrips,
    Stride,
    /// A call to the math library, which has vector routines.
    MathCall,
    Errno,
    /// Arithmetic on one side of a branch.
    Traps,
    /// Other work on one side of a branch.
    Branch,
    /// A variable that is read through a pointer on one side of a branch.
    GuardedScalar,
    Sum,
    Aliasing,
    NotAsked,
}

impl Obstacle {
    /// No flag or directive removes it.
    pub fn needs_rewriting(self) -> bool {
        use Obstacle::*;
        matches!(
            self,
            Dependence | EarlyExit | Atomic | Call | Check | Scatter | FewTrips | Stride
        )
    }

    fn cause(self) -> &'static str {
        match self {
            Self::Dependence => "each iteration needs a result of the one before",
            Self::EarlyExit => "it can end early",
            Self::Atomic => "it has an atomic update",
            Self::Call => "it calls a function",
            Self::Check => "it may call a function, as on an error",
            Self::Scatter => "it stores to places that depend on data",
            Self::FewTrips => "it has too few iterations",
            Self::Stride => "its accesses have a stride",
            Self::MathCall => "it calls the math library",
            Self::Errno => "a square root may set errno",
            Self::Traps => "arithmetic under a branch may trap",
            Self::Branch => "it branches",
            Self::GuardedScalar => "a branch reads a variable by reference",
            Self::Sum => "a sum or a minimum must keep its order",
            Self::Aliasing => "its arrays may overlap",
            Self::NotAsked => "the build does not ask for vectors",
        }
    }

    fn ability(self) -> Option<Ability> {
        match self {
            Self::MathCall => Some(Ability::VectorMath),
            Self::Errno => Some(Ability::IgnoreErrno),
            Self::Traps => Some(Ability::IgnoreTraps),
            _ => None,
        }
    }
}

pub struct Obstacles(pub Vec<Obstacle>);

impl Obstacles {
    /// `calls_math` says that all its calls are to the math library.
    pub fn of(work: &Work, shape: &LoopShape, build: &Build, calls_math: bool) -> Self {
        use Obstacle::*;
        let skipped = Work::of_mix(&shape.skipped);
        let (has_calls, is_branchy) = (work.has_calls(), shape.choices > 0);
        let has_root = work.count(Operation::Sqrt) + skipped.count(Operation::Sqrt) > 0.0;
        let may_trap = is_branchy && skipped.arithmetic_count() > 0.0;
        let may_trap = may_trap && !build.can(Ability::IgnoreTraps);
        let sets_errno = shape.guarded_calls > 0 && has_root && !build.can(Ability::IgnoreErrno);
        // Without optimisation every variable goes through memory, and a call hides its result.
        let is_plain = !work.lives_on_stack() && !has_calls;
        let is_carried = is_plain && !is_index(&work.carried);
        let is_stored_sum = work.carried.reloads > 0 && shape.has_fixed_recurrence;
        let is_sum = is_sum(&work.carried) || is_stored_sum;
        let found = [
            (Dependence, is_carried && !is_sum),
            (EarlyExit, shape.early_exits > 0),
            (Atomic, work.atomics > 0.0),
            (Call, has_calls && !calls_math),
            (Check, shape.guarded_calls > 0 && !sets_errno),
            (Scatter, shape.irregular_stores > 0 && work.indirect),
            (
                FewTrips,
                work.trips() < FEW_TRIPS || shape.skipped_loops > 0,
            ),
            (Stride, work.stride.is_some() && work.line_use < 0.5),
            (MathCall, has_calls && calls_math),
            (Errno, sets_errno),
            (Traps, may_trap),
            (Branch, is_branchy && !may_trap),
            (GuardedScalar, is_branchy && shape.guarded_scalar.count > 0),
            (
                Sum,
                is_carried && is_sum && !build.can(Ability::Reassociate),
            ),
            (
                NotAsked,
                build.has_flags() && !build.can(Ability::Vectorise),
            ),
        ];
        let mut found = Vec::from_iter(found.into_iter().filter(|it| it.1).map(|it| it.0));
        // A compiler tests a few dense arrays for overlap at run time, but not gathers, accesses
        // under a branch, or a sum.
        let has_masks = skipped.accesses() > skipped.stack_accesses && !skipped.stores.is_empty();
        let cannot_be_tested =
            found.is_empty() || has_masks || shape.irregular_loads > 0 || is_stored_sum;
        if shape.may_alias && cannot_be_tested && build.restrict().is_some() {
            found.push(Aliasing);
        }
        Self(found)
    }

    pub fn need_rewriting(&self) -> bool {
        self.0.iter().any(|it| it.needs_rewriting())
    }

    /// Follows "because". Where some need rewriting, the others are beside the point.
    pub fn causes(&self) -> Option<String> {
        let decisive = (self.0.iter()).filter(|it| it.needs_rewriting() == self.need_rewriting());
        let mut causes = Vec::from_iter(decisive.map(|it| it.cause()));
        let last = causes.pop()?;
        Some(match causes.is_empty() {
            true => last.into(),
            false => format!("{} and {last}", causes.join(", ")),
        })
    }

    /// Flags are for one file, since they can make a compiler vectorise other loops to their harm.
    pub fn remedy(&self, shape: &LoopShape, build: &Build) -> Option<String> {
        let has = |it| self.0.contains(&it);
        let mut wanted = vec![Ability::Vectorise, Ability::UseThisCpu];
        wanted.extend(self.0.iter().filter_map(|it| it.ability()));
        let mut steps = Vec::from_iter(build.lacks(&wanted).map(|flags| match build.has_flags() {
            true => format!("build this file with {flags}"),
            false => format!("see that this file is built with {flags}"),
        }));
        if has(Obstacle::GuardedScalar) {
            let line = shape.guarded_scalar.line;
            let place = line.map_or(String::new(), |it| format!(" at line {it}"));
            steps.push(format!(
                "copy the variable{place} to a local one before the loop"
            ));
        }
        if has(Obstacle::Sum) {
            let directive = build.simd_directive(" reduction(...)");
            steps
                .push(directive.map_or("keep several sums".into(), |it| format!("put {it} on it")));
        } else if has(Obstacle::Aliasing) {
            // Compilers heed the qualifier only on parameters.
            let (directive, restrict) = (build.simd_directive("")?, build.restrict()?);
            steps.push(format!(
                "if they do not overlap, put {directive} on it or pass them as `{restrict}` parameters"
            ));
        }
        if has(Obstacle::Branch) && !has(Obstacle::NotAsked) {
            steps.push("load and store outside the branch, which then only chooses a value".into());
        }
        let changes_results = has(Obstacle::Sum) || has(Obstacle::MathCall);
        let caution = if changes_results {
            ", which can change results"
        } else {
            ""
        };
        let last = steps.pop()?;
        let steps = match steps.is_empty() {
            true => last,
            false => format!("{}, and {last}", steps.join(", ")),
        };
        let (first, rest) = steps.split_at_checked(1)?;
        Some(format!("{}{rest}{caution}", first.to_uppercase()))
    }
}
