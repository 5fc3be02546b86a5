// Uses the page through its controls alone, and leaves the result on the root element.
{
  const all = (selector) => [...document.querySelectorAll(selector)];
  const one = (selector) => document.querySelector(selector);
  const text = (selector) => one(selector).textContent;
  const names = () => all("#table tbody td:first-child").map((cell) => cell.firstChild.data);
  const click = (element) => element.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  const sort = (title) => click(all("#table th button").find((it) => it.textContent === title));
  const set = (selector, value) => {
    one(selector).value = value;
    for (const type of ["input", "change"]) one(selector).dispatchEvent(new Event(type));
  };
  const levels = () => all(".dot.chosen").map((dot) => dot.classList[1]).sort().join();
  const failures = [];
  const expect = (claim, holds) => holds || failures.push(claim);
  addEventListener("error", (event) => failures.push(event.message));

  try {
    expect("a name is text", text("h2").startsWith("</" + "script><img") && !one("img") && !window.ran);
    expect("nothing is fetched", !one("[src], [href]") && !performance.getEntriesByType("resource").length);
    set("#kind", "");
    expect("the table has one page", names().length === 50 && /^1 to 50 of 3,0\d\d rows$/.test(text("#count")));
    expect("the plot has a limit", all(".dot").length <= 300);
    click(one("#next"));
    expect("the page turns", text("#count").startsWith("51 to 100"));

    set("#kind", "region");
    sort("time");
    expect("the longest is first", names()[0].includes("img") && names()[3] === "untimed");
    sort("time");
    expect("the unmeasured stays last", names()[2].includes("img") && names()[3] === "untimed");
    click(all(".dot").find((dot) => dot.textContent.startsWith("solve")));
    expect("a dot chooses its row", text("h2") === "solve" && text("tr.chosen").startsWith("solve"));
    expect("its ceilings are drawn", one("#plot .ceiling") && text("#details").includes("Ceilings"));
    expect("its walls are drawn", one("#plot .wall") && text("#details").includes("compulsory"));
    expect("the mix is shown", text("#details").includes("scalar 100%"));

    set("#view", "cache-aware");
    expect("the cache-aware dot is at L1", levels() === "L1");
    set("#view", "hierarchical");
    expect("each level has a dot", levels() === "DRAM,L1,L2,L3");
    set("#level", "L2");
    expect("one level can be chosen", levels() === "L2");

    set("#kind", "loop");
    set("#filter", "SOLVER.c");
    click(one("#table tbody tr"));
    expect("the source is quoted", text("#details pre").includes("values[i * STRIDE] += 1.0") && one("#details mark"));

    set("#kind", "");
    set("#filter", "f2999");
    expect("a short row says what it lacks", names().join() === "f2999" && text("#details").includes("--filter"));
    set("#filter", "no such row");
    expect("an empty table says so", text("#count") === "No row matches.");

    const paper = () => getComputedStyle(document.body).backgroundColor;
    const before = paper();
    click(one("#theme"));
    expect("the theme changes", paper() !== before);
  } catch (error) {
    failures.push(error.stack);
  }
  document.documentElement.dataset.result = failures.join("; ") || "passed";
}
