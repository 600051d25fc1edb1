// The memory maps: address against time. report/memory_map.h describes their data.

const STORAGE_TEXT = {
  whole: "whole",
  ring: "a ring of rows",
  scattered: "rows, each at an offset of its own",
  sums: "partial sums",
  scratch: "for the kernels or subgraphs of one cascade",
};

// When each step starts, from 0 to 1, and when the last ends. The caller's two steps get a sliver.
function clockOf(map, equalSteps) {
  const sliver = Math.max(1, sum(map.step_cycles) / 400);
  const last = map.step_cycles.length - 1;
  const lengths = map.step_cycles.map((cycles, step) => (equalSteps ? 1 : step % last === 0 ? sliver : cycles));
  const total = sum(lengths);
  let now = 0;
  return [0, ...lengths.map((length) => (now += length) / total)];
}

// The first step at which the most bytes are live.
function peakOf(blocks) {
  const changes = new Map();
  for (const [, bytes, first, last] of blocks) {
    changes.set(first, (changes.get(first) ?? 0) + bytes);
    changes.set(last + 1, (changes.get(last + 1) ?? 0) - bytes);
  }
  let peak = { bytes: 0, step: 0 };
  let live = 0;
  for (const step of [...changes.keys()].sort((a, b) => a - b)) {
    live += changes.get(step);
    if (live > peak.bytes) peak = { bytes: live, step };
  }
  return peak;
}

// A large rectangle inside boxes that lie one on top of another.
function roomIn(boxes) {
  let room = boxes[0];
  for (let first = 0; first < boxes.length; first += Math.ceil(boxes.length / 32)) {
    let [left, right] = [-Infinity, Infinity];
    for (const { x, y, w } of boxes.slice(first)) {
      [left, right] = [Math.max(left, x), Math.min(right, x + w)];
      const h = boxes[first].y + boxes[first].h - y;
      if ((right - left) * h > room.w * room.h) room = { x: left, y, w: right - left, h };
    }
  }
  return room;
}

function drawHolding(holding, boxOf) {
  const boxes = holding.blocks.map(boxOf).filter(Boolean);
  if (boxes.length === 0) return [];
  const fixed = (number) => number.toFixed(2);
  const outline = boxes.map(({ x, y, w, h }) => `M${fixed(x)} ${fixed(y)}h${fixed(w)}v${fixed(h)}h${fixed(-w)}z`);

  const apart = boxes.length === 1 || holding.storage === "scattered";
  const framed = apart && boxes.every((box) => box.w > 2.5 && box.h > 6);
  const shape = withTip(
    svg("path", { ...layerMarks(holding, framed ? "holding framed" : "holding"), d: outline.join("") }),
    nameOf(holding),
    holding.piece,
    `${sizeText(peakOf(holding.blocks).bytes)} at most; ${STORAGE_TEXT[holding.storage]}`,
    holding.storage !== "scattered" && `at offset ${exactText(holding.blocks[0][0])}`,
  );
  if (holding.storage === "scattered") return [shape];
  const { x, y, w, h } = roomIn(boxes);
  const letters = Math.floor((w - 10) / LETTER);
  if (h < 16 || letters < 7) return [shape];
  return [
    shape,
    svg("text", { class: "inside", x: x + 6, y: y + Math.min(15, h / 2 + 4) }, shortened(nameOf(holding), letters)),
  ];
}

function drawCascadeStrip(frame, map, x) {
  map.cascades.forEach(([first, last], index) => {
    const [left, width] = [x(first), x(last + 1) - x(first)];
    if (width < 0.5) return;
    const box = svg("rect", {
      class: "strip",
      x: left,
      y: frame.top - 19,
      width: Math.max(0.5, width - 1),
      height: 14,
      rx: 3,
    });
    frame.node.append(withTip(box, `Cascade ${index + 1}`, plural(last - first + 1, "step")));
    const text = width > 90 ? `cascade ${index + 1}` : `${index + 1}`;
    if (width < LETTER * text.length + 5) return;
    frame.node.append(svg("text", { class: "on-strip", x: left + width / 2, y: frame.top - 8.5 }, text));
  });
}

function letDragZoom(frame, view, redraw) {
  const at = (event) =>
    Math.max(frame.left, Math.min(frame.right, event.clientX - frame.node.getBoundingClientRect().left));
  frame.node.addEventListener("mousedown", (down) => {
    if (down.button !== 0) return;
    const start = at(down);
    const band = frame.node.appendChild(svg("rect", { class: "band", y: frame.top, height: frame.bottom - frame.top }));
    const stretch = (event) => filled(band, { x: Math.min(start, at(event)), width: Math.abs(at(event) - start) }, []);
    const finish = (up) => {
      removeEventListener("mousemove", stretch);
      band.remove();
      const time = scale(frame.left, frame.right, view.from, view.to);
      const [from, to] = [start, at(up)].sort((a, b) => a - b).map(time);
      if (Math.abs(at(up) - start) < 6 || to - from < 1e-6) return;
      Object.assign(view, { from, to });
      redraw();
    };
    addEventListener("mousemove", stretch);
    addEventListener("mouseup", finish, { once: true });
  });
}

function drawMap({ title, map, workspace, cascaded, height, compared }, width, view, redraw) {
  const heading = workspace.memory ? `${title}, in ${workspace.memory}` : title;
  const caption = (text) => html("figcaption", {}, html("b", {}, heading), html("span", {}, text));
  if (workspace.bytes === 0) return html("figure", {}, caption("needs no workspace"));

  const frame = chart(`Memory map: ${heading}`, width, height, cascaded ? 24 : 10);
  const clock = clockOf(map, view.equalSteps);
  const place = scale(view.from, view.to, frame.left, frame.right);
  const x = (step) => Math.max(frame.left, Math.min(frame.right, place(clock[step])));
  const top = view.ceiling ?? workspace.bytes;
  const y = scale(0, top, frame.bottom, frame.top);
  frame.node.append(
    svg("rect", {
      class: "plot",
      x: frame.left,
      y: y(workspace.bytes),
      width: frame.right - frame.left,
      height: y(0) - y(workspace.bytes),
    }),
  );

  // The two flags take the places of the ticks near them.
  const peak = peakOf(workspace.holdings.flatMap((holding) => holding.blocks));
  const peakX =
    clock[peak.step + 1] >= view.from && clock[peak.step] <= view.to && (x(peak.step) + x(peak.step + 1)) / 2;
  const comparedY = compared > 0 && compared < workspace.bytes && y(compared);
  const near = (flag, at, distance) => flag !== false && Math.abs(flag - at) < distance;
  const sizes = ticks(0, top, height / 32, "bytes");
  frame.rows(sizes, y, (bytes) => (near(comparedY, y(bytes), 15) ? "" : sizeTicksText(sizes)(bytes)));
  frame.columns(ticks(view.from, view.to, width / 100), place, (time) =>
    near(peakX, place(time), 90) ? "" : `${Number((100 * time).toFixed(5))}%`,
  );
  if (cascaded) drawCascadeStrip(frame, map, x);

  const boxOf = ([offset, bytes, first, last]) =>
    clock[last + 1] >= view.from &&
    clock[first] <= view.to && {
      x: x(first),
      y: y(offset + bytes),
      w: Math.max(0.5, x(last + 1) - x(first)),
      h: Math.max(0.5, y(0) - y(bytes)),
    };
  for (const holding of workspace.holdings) frame.node.append(...drawHolding(holding, boxOf));

  if (comparedY !== false) {
    frame.node.append(
      svg("line", { class: "compared", x1: frame.left - 4, x2: frame.right, y1: comparedY, y2: comparedY }),
    );
    frame.flag("quiet", 0, comparedY, "this plan");
  }
  if (peakX !== false) {
    frame.node.append(svg("line", { class: "peak", x1: peakX, x2: peakX, y1: frame.top - 3, y2: frame.bottom + 4 }));
    frame.flag("loud", peakX, frame.bottom + 12, `peak ${sizeText(peak.bytes)}`);
  }
  letDragZoom(frame, view, redraw);
  const figures = `workspace of ${plural(workspace.bytes, "byte")}, at most ${exactText(peak.bytes)} live`;
  return html("figure", {}, caption(figures), frame.node);
}

// Returns what draws the section for its present width.
function memorySection(plan, section) {
  const { chosen, without_cascades: baseline } = plan.maps;
  const used = chosen.workspaces.filter((workspace) => workspace.bytes > 0);
  const shown = used.length > 0 ? used : chosen.workspaces.slice(0, 1);
  const height = shown.length === 1 ? 270 : 190;
  const compared = sum(used, (workspace) => workspace.bytes);
  const panels = [
    ...shown.map((workspace) => ({ title: "This plan", map: chosen, workspace, height, cascaded: true })),
    { title: "Without cascades", map: baseline, workspace: baseline.workspaces[0], height: 190, compared },
  ];

  const outside = plan.ram_bytes - compared;
  const unused = chosen.workspaces.filter((workspace) => !shown.includes(workspace)).map(({ memory }) => memory);
  section.querySelector(".note").textContent =
    "Address against estimated time, with a colour for each layer’s output. Drag across a map to zoom." +
    (outside > 0 ? ` Another ${sizeText(outside)} of RAM is the caller’s.` : "") +
    (unused.length > 0 ? ` Nothing is in ${unused.join(" or ")}.` : "");

  const view = { from: 0, to: 1 };
  const [maps, choices] = [section.querySelector(".maps"), section.querySelector(".choices")];
  const draw = () => {
    view.equalSteps = choices.elements.steps.checked;
    view.ceiling = choices.elements.same.checked ? most(panels, (panel) => panel.workspace.bytes) : null;
    choices.elements.unzoom.hidden = view.to - view.from === 1;
    maps.replaceChildren(...panels.map((panel) => drawMap(panel, maps.clientWidth, view, draw)));
  };
  choices.addEventListener("change", draw);
  choices.elements.unzoom.addEventListener("click", () => {
    Object.assign(view, { from: 0, to: 1 });
    draw();
  });
  return draw;
}
