// A photo with a map, a grid or marks over the part that the model saw.

const wholeOf = (image) => ({ frame: image, box: [0, 0, image.naturalWidth, image.naturalHeight] });
const cellsOf = (map) => map.flatMap((row) => [...row]);

/** The values at the two ends of a map's colours. A map with negative values is centred on 0. */
function scaleOf(map) {
  const cells = cellsOf(map);
  const [low, high] = [Math.min(...cells), Math.max(...cells)];
  const peak = Math.max(-low, high);
  if (low < 0) return { low: -peak, high: peak, ramp: RAMPS.diverging };
  return { low, high, ramp: RAMPS.sequential };
}

function colourOf(value, { low, high, ramp }) {
  const share = clamp((value - low) / (high - low || 1), 0, 1);
  return `rgb(${ramp[Math.round(share * (ramp.length - 1))]})`;
}

function legend({ low, high, ramp }, format = (value) => value.toPrecision(2)) {
  const stops = ramp.filter((_, index) => index % 7 === 0).map((colour) => `rgb(${colour})`);
  const strip = el("span", { style: `background: linear-gradient(to right, ${stops})` });
  return el(".legend", format(low), strip, format(high));
}

/** A canvas whose `show(framing, options)` draws, and whose `cellAt(event)` finds a patch. */
function picture(label, longest = 672) {
  const canvas = el("canvas.picture", { role: "img", "aria-label": label });
  const pen = canvas.getContext("2d");
  let area, cells;

  canvas.show = ({ frame, box }, { map, scale, grid, blocky, lines, covered = [], marked } = {}) => {
    const zoom = longest / Math.max(frame.naturalWidth, frame.naturalHeight);
    canvas.width = Math.max(1, Math.round(frame.naturalWidth * zoom));
    canvas.height = Math.max(1, Math.round(frame.naturalHeight * zoom));
    area = [box[0], box[1], box[2] - box[0], box[3] - box[1]].map((edge) => edge * zoom);
    cells = grid ?? (map && [map.length, map[0].length]);
    pen.imageSmoothingEnabled = zoom < 6; // a tiny image is more honest as pixels than as a blur
    pen.drawImage(frame, 0, 0, canvas.width, canvas.height);
    hatchUnseen();
    if (map) overlay(map, scale ?? scaleOf(map), blocky);
    pen.fillStyle = "rgb(128 128 128)";
    for (const cell of covered) pen.fillRect(...rectangle(cell));
    if (lines) for (const cell of range(cells[0] * cells[1])) outline(cell, "#fff8", 1);
    if (marked != null) {
      outline(marked, "#000", longest / 110);
      outline(marked, "#5eead4", longest / 200);
    }
    return canvas;
  };

  function hatchUnseen() {
    const { width, height } = canvas;
    const margins = new Path2D();
    margins.rect(0, 0, width, height);
    margins.rect(...area);
    pen.save();
    pen.clip(margins, "evenodd");
    pen.fillStyle = "#808080b0";
    pen.fillRect(0, 0, width, height);
    pen.strokeStyle = "#fff7";
    for (let x = -height; x < width; x += 12) pen.stroke(new Path2D(`M${x} ${height}L${x + height} 0`));
    pen.restore();
  }

  function overlay(map, scale, blocky) {
    const heat = el("canvas", { width: map[0].length, height: map.length }).getContext("2d");
    map.forEach((row, y) =>
      row.forEach((value, x) => {
        heat.fillStyle = colourOf(value, scale);
        heat.fillRect(x, y, 1, 1);
      }),
    );
    pen.save();
    // The photo goes grey beneath a map, so that every colour seen is the map's.
    Object.assign(pen, { globalCompositeOperation: "saturation", fillStyle: "#888" });
    pen.fillRect(...area);
    Object.assign(pen, { globalCompositeOperation: "source-over", globalAlpha: 0.62 });
    Object.assign(pen, { imageSmoothingEnabled: !blocky, imageSmoothingQuality: "high" });
    pen.drawImage(heat.canvas, ...area);
    pen.restore();
  }

  function rectangle(cell) {
    const [rows, columns] = cells;
    const [width, height] = [area[2] / columns, area[3] / rows];
    const [row, column] = [Math.floor(cell / columns), cell % columns];
    return [area[0] + column * width, area[1] + row * height, width, height];
  }

  function outline(cell, strokeStyle, lineWidth) {
    Object.assign(pen, { strokeStyle, lineWidth }).strokeRect(...rectangle(cell));
  }

  canvas.cellAt = (event) => {
    const shown = canvas.getBoundingClientRect();
    const x = (((event.clientX - shown.left) / shown.width) * canvas.width - area[0]) / area[2];
    const y = (((event.clientY - shown.top) / shown.height) * canvas.height - area[1]) / area[3];
    if (x < 0 || x >= 1 || y < 0 || y >= 1) return null;
    return Math.floor(y * cells[0]) * cells[1] + Math.floor(x * cells[1]);
  };

  /** Arrow keys call `move(cell)`, and Enter or Space calls `press(cell)`. */
  canvas.keys = (current, move, press) => {
    fill(canvas, { tabindex: 0, role: "application" }, []);
    canvas.addEventListener("keydown", (event) => {
      const [rows, columns] = cells;
      const cell = current() ?? 0;
      const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
      if (step) move(clamp(cell + step, 0, rows * columns - 1));
      else if (press && (event.key === "Enter" || event.key === " ")) press(cell);
      else return;
      event.preventDefault();
    });
  };
  return canvas;
}

const placeOf = (cell, [, columns]) =>
  `row ${Math.floor(cell / columns) + 1}, column ${(cell % columns) + 1}`;

/** The share of a map's total that its highest tenth of cells holds. */
function topTenth(map) {
  const cells = cellsOf(map).sort((a, b) => b - a);
  return sum(cells.slice(0, Math.ceil(cells.length / 10))) / (sum(cells) || 1);
}

/** What the head of a model with this layout reads. */
function readoutName({ pooling, read_tokens }) {
  if (pooling === "token") return read_tokens > 1 ? "the CLS and distillation tokens" : "the CLS token";
  return pooling === "mean" ? "the mean patch" : "the pooling head";
}
