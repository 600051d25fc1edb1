// What the sections share. A model's names reach the page only as text nodes: nothing here parses markup.

const COLOURS = 9; // --colour0 to --colour8 in page.css
const LETTER = 6.7; // a generous width for a letter in a chart, in pixels

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const sum = (items, value = (item) => item) => items.reduce((total, item) => total + value(item), 0);
const most = (items, value = (item) => item) => items.reduce((top, item) => Math.max(top, value(item)), 0);

const exactText = (number) => Math.round(number).toLocaleString("en-US");
const plural = (count, noun) => `${exactText(count)} ${noun}${count === 1 ? "" : "s"}`;
const shapeText = (shape) => (shape.length > 0 ? shape.join("×") : "scalar");
const percentText = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

function sizeText(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

function countText(count) {
  const [unit, suffix] = [
    [1e12, "T"],
    [1e9, "G"],
    [1e6, "M"],
    [1e3, "k"],
  ].find(([unit]) => count >= unit) ?? [1];
  return suffix ? `${Number((count / unit).toPrecision(3))} ${suffix}` : exactText(count);
}

// Converters put a long path before a name, and its end tells most. So both of these cut its start.
const shortened = (text, length) => (text.length <= length ? text : "…" + text.slice(text.length - length + 1));
const clipped = (text, ...rest) =>
  withTip(
    html("div", { class: "clipped" }, html("bdi", { dir: "ltr" }, html("bdi", { class: "name" }, text), ...rest)),
    text,
  );

// About `count` round values from `low` to `high`. Steps between bytes are powers of two.
function ticks(low, high, count, unit = "") {
  const rough = (high - low) / count;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step =
    unit === "bytes"
      ? Math.max(1, 2 ** Math.ceil(Math.log2(rough)))
      : decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  const values = [];
  for (let k = Math.ceil(low / step - 1e-9); k * step <= high + 1e-9 * step; ++k) values.push(k * step + 0);
  return values;
}

// All in the largest unit that spells each of them with two decimals.
function sizeTicksText(values) {
  const suits = ([unit]) => values.at(-1) >= unit && values.every((bytes) => bytes % (unit / 4) === 0);
  const [unit, name] = [
    [2 ** 30, "GiB"],
    [2 ** 20, "MiB"],
    [1024, "KiB"],
  ].find(suits) ?? [1, "B"];
  return (bytes) => (bytes === 0 ? "0" : `${bytes / unit} ${name}`);
}

const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low)) * (to - from);

// A chart with its frame. The plot lies between `left`, `right`, `top` and `bottom`.
function chart(label, width, height, top = 12) {
  const node = svg("svg", { class: "chart", width, height, role: "img", "aria-label": label });
  const frame = { node, left: 74, right: width - 14, top, bottom: height - 22 };
  frame.rows = (values, y, text) => {
    for (const value of values) {
      node.append(
        svg("line", { class: "rule", x1: frame.left, x2: frame.right, y1: y(value), y2: y(value) }),
        svg("text", { x: frame.left - 8, y: y(value) + 4, "text-anchor": "end" }, text(value)),
      );
    }
  };
  frame.columns = (values, x, text) => {
    for (const value of values) {
      const anchor = x(value) > frame.right - 16 ? "end" : "middle";
      node.append(svg("text", { x: x(value), y: frame.bottom + 16, "text-anchor": anchor }, text(value)));
    }
  };
  frame.flag = (kind, x, y, text) => {
    const length = text.length * LETTER + 12;
    const left = Math.max(0, Math.min(x - length / 2, width - length));
    const pill = svg("rect", { x: left, y: y - 9, width: length, height: 18, rx: 9 });
    node.append(svg("g", { class: `flag ${kind}` }, pill, svg("text", { x: left + length / 2, y: y + 4 }, text)));
  };
  return frame;
}

// `columns` are titles. One that starts with ">" holds numbers, and one with "*" takes the width that is left.
function table(columns, rows) {
  const kind = (k) => ({ class: { ">": "number", "*": "rest" }[columns[k][0]] ?? "" });
  const body = rows.map(({ attributes = {}, cells }) =>
    html(
      "tr",
      attributes,
      cells.map((cell, k) => html("td", kind(k), cell)),
    ),
  );
  const head = html(
    "tr",
    {},
    columns.map((title, k) => html("th", kind(k), title.replace(/^[>*]/, ""))),
  );
  return html("table", {}, html("thead", {}, head), html("tbody", {}, body));
}

const bar = (share) => html("span", { class: "bar" }, html("span", { style: `width:${100 * Math.min(share, 1)}%` }));

// Of a stage, or of a holding in a memory map.
function nameOf(item) {
  if (item.storage === "scratch") return "scratch";
  return item.port ?? ([...new Set(item.layers)].join(" + ") || "a copy");
}

// A layer has one colour throughout the page, and pointing at it anywhere lights it up everywhere.
const layerNumbers = new Map();

function layerMarks(item, classes = "") {
  const name = nameOf(item);
  if (!layerNumbers.has(name)) layerNumbers.set(name, layerNumbers.size);
  const number = layerNumbers.get(name);
  const colour = item.storage === "scratch" ? "scratch" : "port" in item ? "port" : `colour${number % COLOURS}`;
  return { class: classes, "data-layer": number, style: `--layer:var(--${colour})` };
}

const tips = new WeakMap();

function withTip(node, title, ...lines) {
  tips.set(node, [title, ...lines.filter(Boolean)]);
  return node;
}

function followPointer() {
  const tip = document.getElementById("tip");
  let lit;
  const follow = (event) => {
    const layer = event.target.closest("[data-layer]")?.dataset.layer;
    if (layer !== lit) {
      for (const node of document.querySelectorAll(".lit")) node.classList.remove("lit");
      for (const node of document.querySelectorAll(`[data-layer="${layer}"]`)) node.classList.add("lit");
      lit = layer;
    }
    let node = event.target;
    while (node && !tips.has(node)) node = node.parentElement;
    tip.hidden = !node;
    if (!node) return;
    const [title, ...lines] = tips.get(node);
    tip.replaceChildren(html("b", {}, title), ...lines.map((line) => html("div", {}, line)));
    const beside = (at, size, room) => Math.max(4, at + 14 + size < room ? at + 14 : at - 14 - size);
    tip.style.left = `${beside(event.clientX, tip.offsetWidth, document.documentElement.clientWidth)}px`;
    tip.style.top = `${beside(event.clientY, tip.offsetHeight, innerHeight)}px`;
  };
  document.body.addEventListener("pointermove", follow);
  document.body.addEventListener("pointerleave", follow);
}
