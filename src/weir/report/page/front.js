// The front: each plan's time against its RAM, and the flag that picks it.

const flagFor = (point) => `--ram ${point.ram_bytes}`;

function drawFront(front, slowdown, width, height) {
  const frame = chart("Estimated time against RAM, for each plan", width, height);
  const [least, largest] = [front[0].ram_bytes, front.at(-1).ram_bytes];
  const margin = Math.max((largest - least) * 0.07, front.length === 1 ? largest * 0.1 : 0, 1);
  const slowest = Math.max(most(front, slowdown), 1.01);
  const [low, high] = [1 - (slowest - 1) * 0.1, slowest + (slowest - 1) * 0.15];
  const x = scale(least - margin, largest + margin, frame.left, frame.right);
  const y = scale(low, high, frame.bottom, frame.top);
  frame.rows(ticks(1, high, 5), y, (time) => `${Number(time.toFixed(3))}×`);
  const sizes = ticks(Math.max(0, least - margin), largest + margin, width / 80, "bytes");
  frame.columns(sizes, x, sizeTicksText(sizes));

  // A budget between two plans gets the smaller one, so the front is a staircase.
  const stairs = front.map((point) => `H${x(point.ram_bytes)}V${y(slowdown(point))}`).join("");
  const outline = `M${x(least)} ${y(slowdown(front[0]))}${stairs}H${frame.right}`;
  frame.node.append(
    svg("path", { class: "under-stairs", d: `${outline}V${frame.bottom}H${x(least)}z` }),
    svg("path", { class: "stairs", d: outline }),
  );
  for (const point of [...front].sort((a, b) => a.chosen - b.chosen)) {
    const [cx, cy] = [x(point.ram_bytes), y(slowdown(point))];
    const dot = svg("circle", { class: point.chosen ? "point chosen" : "point", cx, cy, r: point.chosen ? 6 : 4 });
    const figures = `${sizeText(point.ram_bytes)} of RAM, ${slowdown(point).toFixed(3)} times the fastest`;
    frame.node.append(withTip(dot, flagFor(point), figures));
    if (point.chosen) frame.flag("quiet", cx + 40, cy - 17, "this plan");
  }
  return frame.node;
}

function frontSection({ front }, section) {
  const slowdown = (point) => Math.max(1, point.cycles) / Math.max(1, front.at(-1).cycles);
  const rows = front.map((point) => ({
    attributes: { class: point.chosen ? "chosen" : "" },
    cells: [
      html("code", {}, flagFor(point)),
      sizeText(point.ram_bytes),
      `${slowdown(point).toFixed(3)}×`,
      countText(point.cycles),
      countText(point.recomputed_macs),
    ],
  }));
  const holder = html("div", { class: "holder" });
  const list = html("div", { class: "list" }, table(["Flag", ">RAM", ">Time", ">Cycles", ">Recomputed MACs"], rows));
  section.append(holder, list);
  list.scrollTop = (list.querySelector(".chosen")?.offsetTop ?? 0) - list.clientHeight / 2;
  return () => holder.replaceChildren(drawFront(front, slowdown, holder.clientWidth, holder.clientHeight));
}
