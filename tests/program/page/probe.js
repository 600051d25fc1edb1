// Looks at the page in each frame as a reader would, and writes what it saw into its own page as JSON.

function probe(frame) {
  const page = frame.contentDocument;
  const all = (selector, root = page) => [...root.querySelectorAll(selector)];
  const texts = (selector, root) => all(selector, root).map((node) => node.textContent);
  const box = (node) => node.getBoundingClientRect();
  const middle = (node) => box(node).top + box(node).height / 2;
  const send = (node, type, clientX = 0) => node.dispatchEvent(new MouseEvent(type, { bubbles: true, clientX }));
  const nodes = all("#graph .node");

  const seen = {
    title: page.querySelector("h1 .name").textContent,
    tags: [...new Set(all("body *").map((node) => node.localName))],
    markup: all("header, main")
      .map((node) => node.outerHTML)
      .join(""),
    overflows: page.documentElement.scrollWidth > frame.clientWidth,
    maps: all("#memory figure").map((figure) => ({
      caption: figure.querySelector("figcaption span").textContent,
      peaks: all(".peak", figure).length,
      holdings: all(".holding", figure).filter((node) => box(node).width > 0 && box(node).height > 0).length,
    })),
    flags: texts("#front td code"),
    chosen: texts("#front tr.chosen code"),
    points: all("#front .point").length,
    cycles: texts("#cost td:nth-child(2)"),
    columns: all("#cost .column").length,
    layers: texts("#graph .stage .name"),
    ports: texts("#graph .port .name"),
    capsules: all("#graph .capsule").length,
    edges: all("#graph .edge").length,
    drift: Math.max(...all("#graph tbody tr").map((row, k) => Math.abs(middle(row) - middle(nodes[k])))),
  };

  const holding = page.querySelector(".holding");
  if (!holding) return seen;
  send(holding, "pointermove");
  seen.tip = texts("#tip:not([hidden]) b");
  seen.lit = texts("#graph .lit .name");

  const chart = () => page.querySelector("#memory .chart");
  const drawings = () =>
    all("#memory .chart")
      .map((node) => node.outerHTML.replaceAll(" lit", ""))
      .join("");
  const before = drawings();
  send(chart(), "mousedown", 300);
  send(chart(), "mouseup", 500);
  seen.zooms = drawings() !== before;
  page.querySelector("[name=unzoom]").click();
  seen.unzooms = drawings() === before;
  return seen;
}

addEventListener("load", () => {
  const frames = [...document.querySelectorAll("iframe")];
  const seen = Object.fromEntries(frames.map((frame) => [frame.name, probe(frame)]));
  document.querySelector("output").textContent = JSON.stringify(seen);
});
