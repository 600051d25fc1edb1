// The graph, with a row for each stage in the order in which they run. Tensors run down lanes from row to row, as
// branches do in a history of commits, and a capsule holds each cascade.

const ROW_HEIGHT = 26; // as in page.css

const rolls = (stage) =>
  ["ring", "recomputed", "workgroup", "private"].includes(stage.storage) ||
  (stage.storage === "scattered" && stage.held_bytes < stage.whole_bytes);

// A node is a row: { stage } or { port, role }, with the nodes that it reads. A group is the rows of a cascade.
function graphOf(plan) {
  const nodes = [];
  const groups = [];
  const add = (node) => nodes[nodes.push({ sources: [], ...node, row: nodes.length }) - 1];
  const portNodes = (ports, role, key) => ports.map((port) => ({ port, role, tensor: port[key] }));

  // `producers` maps a tensor to its node. What a subgraph does not compute, it gets from `routine`.
  const addCascade = (cascade, number, weight, producers, routine) => {
    const group = {
      cascade,
      number,
      share: weight * cascade.cycles,
      first: nodes.length,
      depth: number.split(".").length,
    };
    groups.push(group);
    const staged = new Map();
    for (const stage of cascade.stages) {
      const sources = stage.reads.map((tensor) => staged.get(tensor) ?? producers.get(tensor) ?? routine);
      const node = add({ stage, group, share: weight * stage.cycles, sources: [...new Set(sources.filter(Boolean))] });
      for (const tensor of stage.writes) (stage.reads.includes(tensor) ? staged : producers).set(tensor, node);
      stage.subgraphs?.forEach((cascades, side, sides) => {
        const [prefix, inner] = [number + (sides.length > 1 ? "ab"[side] : ""), new Map()];
        cascades.forEach((it, k) =>
          addCascade(it, `${prefix}.${k + 1}`, weightInside(stage, cascade, weight), inner, node),
        );
      });
    }
    group.last = nodes.length - 1;
  };

  // An input comes just before the cascade that first reads it, and an output just after the one that writes it.
  const producers = new Map();
  const entering = new Set([
    ...portNodes(plan.inputs, "input", "tensor"),
    ...portNodes(plan.states, "state", "tensor"),
  ]);
  const leaving = new Set([
    ...portNodes(plan.outputs, "output", "tensor"),
    ...portNodes(plan.states, "next state", "next_tensor"),
  ]);
  const enter = (port) => entering.delete(port) && producers.set(port.tensor, add(port));
  const leave = (port) =>
    leaving.delete(port) && add({ ...port, sources: [producers.get(port.tensor)].filter(Boolean) });
  const weight = 1 / Math.max(1, cyclesOf(plan.cascades));
  plan.cascades.forEach((cascade, k) => {
    const read = new Set(cascade.stages.flatMap((stage) => stage.reads));
    for (const port of entering) if (read.has(port.tensor)) enter(port);
    addCascade(cascade, `${k + 1}`, weight, producers);
    for (const port of leaving) if (producers.has(port.tensor)) leave(port);
  });
  entering.forEach(enter);
  leaving.forEach(leave);
  return { nodes, groups };
}

// A node keeps its lane until its last reader. Returns how many lanes there are.
function assignLanes(nodes) {
  for (const node of nodes) for (const source of [node, ...node.sources]) source.until = node.row;
  const busyUntil = [];
  for (const node of nodes) {
    const free = busyUntil.findIndex((row) => row <= node.row);
    node.lane = free < 0 ? busyUntil.length : free;
    busyUntil[node.lane] = node.until;
  }
  return busyUntil.length;
}

const itemOf = (node) => node.stage ?? { port: node.port.name };

function drawLanes({ nodes, groups }) {
  const lanes = assignLanes(nodes);
  const pitch = Math.max(3, Math.min(18, 130 / lanes));
  const width = 44 + pitch * (lanes - 1);
  const x = (node) => 22 + pitch * node.lane;
  const y = (row) => ROW_HEIGHT * (row + 0.5);
  const capsules = groups.map(({ first, last, depth }) => {
    const inset = Math.min(4 * depth, 12);
    return svg("rect", {
      class: "capsule",
      x: inset,
      y: y(first) - 11,
      width: width - 2 * inset,
      height: y(last) - y(first) + 22,
      rx: 11,
    });
  });
  const marks = (node, kind) => layerMarks(itemOf(node), node.stage && rolls(node.stage) ? `${kind} rolling` : kind);
  const edges = nodes.flatMap((node) =>
    node.sources.map((source) => {
      const bend = y(node.row - 0.5);
      const d = `M${x(source)} ${y(source.row)}V${y(node.row - 1)}C${x(source)} ${bend} ${x(node)} ${bend} ${x(node)} ${y(node.row)}`;
      return svg("path", { ...marks(source, "edge"), d });
    }),
  );
  const dots = nodes.map((node) =>
    svg("rect", {
      ...marks(node, "node"),
      x: x(node) - 4.5,
      y: y(node.row) - 4.5,
      width: 9,
      height: 9,
      rx: node.port ? 1 : 4.5,
    }),
  );
  const label = "The tensors that pass from row to row";
  return svg(
    "svg",
    { width, height: ROW_HEIGHT * nodes.length, role: "img", "aria-label": label },
    capsules,
    edges,
    dots,
  );
}

function stripeText(stage) {
  if ("steps" in stage) return `scan of ${exactText(stage.steps)}`;
  return stage.routine ?? (stage.accumulates ? "accumulates" : shapeText(stage.stripe));
}

function weightsText(stage) {
  if (!stage.weight_bytes) return "";
  const bits = stage.weight_bits ? `${stage.weight_bits}-bit, ` : "";
  const memory = stage.weights_memory ? ` ${stage.weights_copied ? "copied from" : "in"} ${stage.weights_memory}` : "";
  return bits + sizeText(stage.weight_bytes) + memory;
}

// Each is a title, and the cell of a stage's node. A cascade's own figures are on its first row.
function graphColumns(plan, nodes) {
  const ofCascade = (cell) => (node) => node.row === node.group.first && cell(node.group);
  const dearest = most(nodes, (node) => (plan.gpu ? node.group?.share : node.share) || 0) || 1;
  const time = ({ share }) => [percentText(share), bar(share / dearest)];
  const held = ({ stage: { held_bytes: part, whole_bytes: whole } }) =>
    part > 0 && [sizeText(part), part !== whole && ` of ${sizeText(whole)}`, bar(part / whole)];
  const launched = (cell) => ofCascade(({ cascade }) => "workgroups" in cascade && cell(cascade));
  return [
    [plan.gpu ? "Tile" : "Stripe", ({ stage }) => stripeText(stage)],
    ["Kept", ({ stage }) => stage.storage + (stage.memory ? ` in ${stage.memory}` : "")],
    ...(plan.gpu
      ? [
          [">Workgroups", launched((it) => exactText(it.workgroups))],
          [">Shared", launched((it) => sizeText(it.workgroup_bytes))],
        ]
      : [[">Held", held]]),
    [">Weights", ({ stage }) => weightsText(stage)],
    [">Time", plan.gpu ? ofCascade(time) : time],
  ];
}

function graphSection(plan, section) {
  const graph = graphOf(plan);
  const columns = graphColumns(plan, graph.nodes);
  const rows = graph.nodes.map((node) => {
    const { stage, port, group } = node;
    const [item, tensor] = [itemOf(node), stage ?? port];
    const starts = node.row === group?.first;
    const tag = node.role ?? stage.piece;
    const name = clipped(nameOf(item), tag && html("small", {}, tag));
    name.style.marginLeft = `${(group?.depth ?? 1) - 1}em`;
    return {
      attributes: layerMarks(item, port ? "port" : starts ? "stage starts" : "stage"),
      cells: [
        starts && [
          html("b", {}, group.number),
          !plan.gpu && html("small", {}, `${sizeText(group.cascade.live_bytes)} live`),
        ],
        name,
        [shapeText(tensor.shape), html("small", {}, tensor.dtype)],
        ...columns.map(([, cell]) => stage && cell(node)),
      ],
    };
  });
  section.querySelector(".note").textContent = plan.gpu
    ? "A capsule is one launch. A dotted line is a tile on the chip, and a solid one a tensor in global memory."
    : "A capsule is one cascade. A dotted line is a few rows that roll, and a solid one a whole tensor.";
  const titles = [plan.gpu ? "Launch" : "Cascade", "*Layers", "Output", ...columns.map(([title]) => title)];
  section.append(html("div", { class: "lanes" }, drawLanes(graph), table(titles, rows)));
}
