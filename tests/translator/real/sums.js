// A loop that V8 optimises, and then has to compile again for another shape of object.
function sum(points, rounds) {
  let total = 0.5;
  for (let i = 0; i < rounds; i++) total += points[i % points.length].x * 0.3;
  return total;
}

const points = Array.from({ length: 1000 }, (_, i) => ({ x: i + 0.25 }));
console.log(sum(points, 2500000));
points[500] = { y: 1, x: 2.5 };
console.log(sum(points, 2500000));
