// Where one query looks, in each head of each layer.

import { chart, seriesColour, ticksUpTo } from "./kit/chart.js";
import { legend, scaleOf } from "./kit/colours.js";
import { button, slider, toggle } from "./kit/controls.js";
import { html, pressOnly, put, say } from "./kit/dom.js";
import { choose, hasPython, mount } from "./kit/frame.js";
import { cellsOf, mean, sum } from "./kit/numbers.js";
import { picture } from "./kit/picture.js";
import { describeSinks, withoutCells } from "./kit/sinks.js";
import { bold, percent, placeOf, readoutName, wholePercent } from "./kit/text.js";

/** @import { Grid, Host, Sentence } from "./kit/types.js" */
/** @import { Heads, HeadsChoice } from "./messages.js" */

/** Heads count from 1 here, and this one stands for the mean of them all. */
const ALL = 0;

/** @type {(heads: Heads, layer: number, head: number) => Grid} */
export function mapOf({ maps }, layer, head) {
  if (head !== ALL) return maps[layer][head - 1];
  const [first] = maps[layer];
  return first.map((row, y) => row.map((_, x) => mean(maps[layer].map((map) => map[y][x]))));
}

/** @type {(heads: Heads, layer: number, head: number, hidden?: number[]) => Sentence} */
export function describe(heads, layer, head, hidden = []) {
  const { model, layout, query, distance, sinks } = heads;
  const all = cellsOf(mapOf(heads, layer, head));
  const cells = cellsOf(withoutCells(mapOf(heads, layer, head), hidden));
  const [peak, sunk] = [Math.max(...cells), sum(sinks.patches.map((cell) => all[cell]))];
  const where = head === ALL ? "over all heads" : `head ${head}`;
  const who = query === null ? readoutName(layout) : `the patch in ${placeOf(query, layout.grid)}`;
  const reach = head === ALL ? mean(distance[layer]) : distance[layer][head - 1];
  return [
    `In layer ${layer + 1} of ${model}, ${where}, ${who} gives `,
    bold(percent(peak)),
    ` of its attention to ${placeOf(cells.indexOf(peak), layout.grid)}, `,
    sinks.patches.length > 0 && `${wholePercent(sunk)} to the sinks, `,
    `and ${wholePercent(sum(all))} to all patches together. `,
    `The mean attention distance is ${Math.round(reach)} px.`,
  ];
}

/** @type {(heads: Heads, layer: number, head: number, width: number) => Element} */
function distanceChart({ distance }, layer, head, width) {
  const lines = distance.flatMap((row, at) =>
    [...row].map((value, index) => ({
      points: [[at, value]],
      colour: seriesColour(at === layer && index + 1 === head ? 1 : 0),
      dots: true,
      faint: true,
    })),
  );
  const every = Math.ceil(distance.length / 12);
  return chart({
    label: "Mean attention distance of each head, by layer",
    lines,
    xTicks: distance.map((_, at) => [at, at % every ? "" : at + 1]),
    yTicks: ticksUpTo(20 * Math.ceil(Math.max(...cellsOf(distance)) / 20)),
    xTitle: "layer",
    marker: layer,
    width: Math.max(300, width),
  });
}

/** @param {Host<HeadsChoice>} host */
function render(host) {
  /** @type {Heads} */
  let heads;
  /** @type {ReturnType<typeof picture>[]} */
  let thumbnails = [];
  /** @type {number | null} */
  let cursor = null;
  let [layer, head] = [0, ALL];

  const live = hasPython(host.model);
  const help = "Click a patch to make it the query. Arrow keys move, and Enter picks.";
  const photo = picture(live ? help : "The query’s attention over the photo");
  const [scale, sentence] = [html("div"), html("p.sentence")];
  const [tiles, distances] = [html(".tiles"), html("div")];
  const sinkNote = html("p.note");
  const layerSlider = slider("Layer", (value) => move(value, head));
  const headSlider = slider("Head", (value) => move(layer, value));
  const sinks = toggle("Leave sinks out", () => show(layer, head));
  const reset = button("", () => ask(null));
  sinks.input.checked = true;

  /** @param {number | null} query */
  function share(query) {
    const one = head === ALL ? (host.model.get("chosen_head")?.head ?? heads.opening[1]) : head - 1;
    host.model.set("chosen_head", { subject: heads.subject, query, layer, head: one });
  }

  /** @type {(toLayer: number, toHead: number) => void} */
  function move(toLayer, toHead) {
    show(toLayer, toHead);
    share(heads.query);
  }

  /** @param {number | null} query */
  function ask(query) {
    choose(host.model, { subject: heads.subject, query });
    share(query);
  }

  /** @type {(toLayer: number, toHead: number) => void} */
  function show(toLayer, toHead) {
    const { maps, framing } = heads;
    const [layers, perLayer] = [maps.length, maps[0].length];
    [layer, head] = [Math.min(toLayer, layers - 1), Math.min(toHead, perLayer)];
    const crossed = heads.sinks.patches;
    const hidden = sinks.input.checked ? crossed : [];
    const map = withoutCells(mapOf(heads, layer, head), hidden);
    layerSlider.show(layer, layers - 1, `${layer + 1} of ${layers}`);
    headSlider.show(head, perLayer, head === ALL ? "mean" : `${head} of ${perLayer}`);
    photo.show(framing, { map, blocky: true, crossed, marked: cursor });
    put(scale, legend(scaleOf(map), percent));
    say(sentence, describe(heads, layer, head, hidden));
    for (const [index, thumbnail] of thumbnails.entries()) {
      thumbnail.show(framing, { map: withoutCells(maps[layer][index], hidden), blocky: true });
    }
    pressOnly(tiles.children, head - 1);
    put(distances, distanceChart(heads, layer, head, distances.clientWidth));
  }

  /** @param {number | null} cell */
  function point(cell) {
    cursor = cell;
    show(layer, head);
  }

  /** @param {number | null} cell */
  function pick(cell) {
    if (cell === null) return;
    point(cell);
    ask(cell);
  }

  /** @param {Heads} message */
  function draw(message) {
    const isNew = message.subject !== heads?.subject;
    heads = message;
    if (isNew) [layer, head] = [heads.opening[0], heads.opening[1] + 1];
    // A link sets the query without a click.
    if (isNew || heads.query !== host.model.get("chosen_head")?.query) share(heads.query);
    say(sinkNote, describeSinks(heads.sinks));
    sinks.node.hidden = !heads.sinks.patches.length;
    thumbnails = heads.maps[0].map((_, index) => picture(`Head ${index + 1}`, 168));
    const buttons = thumbnails.map(({ node }, index) => {
      const onclick = () => move(layer, head === index + 1 ? ALL : index + 1);
      return html("button", { onclick }, node, html("span.note", index + 1));
    });
    put(tiles, buttons);
    reset.textContent = `Show ${readoutName(heads.layout)}`;
    reset.style.visibility = heads.query === null ? "hidden" : "";
    point(heads.query);
  }

  if (live) {
    photo.node.classList.add("clickable");
    photo.node.addEventListener("click", (event) => pick(photo.cellAt(event)));
    photo.onKeys(() => cursor, point, pick);
  }
  const prompt = live && html(".spread", html("h3", "Click a patch to see where it looks"), reset);
  const reach = html(
    "div",
    html("h3", "Mean attention distance of each head, in pixels"),
    distances,
  );
  const sliders = [layerSlider.node, headSlider.node];
  const arrows = live && photo.arrows(() => cursor, pick);
  const body = html(
    ".split",
    html("figure", prompt, photo.node, scale, sliders, arrows, sentence, sinkNote),
    html(".stack", html(".tools", sinks.node), tiles, reach),
  );
  return mount(host, { name: "heads", title: "Heads and layers", body, draw });
}

export default { render };
