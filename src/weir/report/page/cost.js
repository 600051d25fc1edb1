// What each layer costs: in the order in which they run, and dearest first.

const cyclesOf = (cascades) => sum(cascades, (cascade) => cascade.cycles);

// What a cycle of a routine's subgraphs counts for in the whole run, if one of the routine's own counts `weight`.
const weightInside = (stage, cascade, weight) =>
  (weight * (stage.cycles ?? cascade.cycles)) / Math.max(1, most(stage.subgraphs, cyclesOf));

// A layer's stripes are added up. A loop counts as its body, a branch as its dearer side, and on a GPU only a whole
// launch has a price.
function costsOf(cascades, weight, runs = 1, costs = new Map()) {
  const add = (stages, cycles) => {
    const layers = stages.flatMap((stage) => stage.layers);
    const name = nameOf({ layers });
    if (!costs.has(name)) costs.set(name, { layers, last: stages.at(-1), share: 0, macs: 0 });
    costs.get(name).share += weight * cycles;
    costs.get(name).macs += runs * sum(stages, (stage) => stage.macs);
  };
  for (const cascade of cascades) {
    if ("workgroups" in cascade) {
      add(
        cascade.stages.filter((stage) => "macs" in stage),
        cascade.cycles,
      );
      continue;
    }
    for (const stage of cascade.stages) {
      const dearest = stage.subgraphs?.reduce((a, b) => (cyclesOf(a) >= cyclesOf(b) ? a : b));
      if (dearest?.length > 0) costsOf(dearest, weightInside(stage, cascade, weight), runs * (stage.steps ?? 1), costs);
      else add([stage], stage.cycles ?? cascade.cycles);
    }
  }
  return costs;
}

function drawCosts(costs, width, height) {
  const frame = chart("Each layer’s share of the estimated time", width, height);
  const top = 1.05 * (most(costs, (cost) => cost.share) || 1);
  const y = scale(0, top, frame.bottom, frame.top);
  const pitch = (frame.right - frame.left) / costs.length;
  const thickness = pitch > 3 ? Math.min(0.8 * pitch, 64) : pitch;
  frame.rows(ticks(0, top, 6), y, (share) => `${Number((100 * share).toFixed(2))}%`);
  frame.columns(
    [frame.right],
    (x) => x,
    () => "in the order in which they run →",
  );
  costs.forEach((cost, index) => {
    const length = Math.max(1, y(0) - y(cost.share));
    const left = frame.left + pitch * (index + 0.5) - thickness / 2;
    const box = { x: left, y: y(0) - length, width: thickness, height: length };
    const column = svg("rect", { ...layerMarks(cost.last, "column"), ...box, rx: Math.min(2, pitch / 6) });
    frame.node.append(
      withTip(column, nameOf(cost), `${percentText(cost.share)} of the time, ${countText(cost.macs)} MACs`),
    );
  });
  return frame.node;
}

function costSection(plan, section) {
  const cycles = Math.max(1, cyclesOf(plan.cascades));
  const costs = [...costsOf(plan.cascades, 1 / cycles).values()];
  const dearest = most(costs, (cost) => cost.share) || 1;
  const rows = [...costs]
    .sort((a, b) => b.share - a.share)
    .map((cost) => ({
      attributes: layerMarks(cost.last),
      cells: [
        clipped(nameOf(cost)),
        [percentText(cost.share), bar(cost.share / dearest)],
        countText(cost.share * cycles),
        countText(cost.macs),
      ],
    }));
  section.querySelector(".note").textContent = plan.gpu
    ? "Shares of the estimated time. The layers of one launch are priced together."
    : "Shares of the estimated time, with each layer’s part of the calls and traffic.";
  const holder = html("div", { class: "holder" });
  section.append(holder, html("div", { class: "list" }, table(["*Layer", ">Time", ">Cycles", ">MACs"], rows)));
  return () => holder.replaceChildren(drawCosts(costs, holder.clientWidth, holder.clientHeight));
}
