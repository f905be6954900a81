// Unpacks what `wire.py` packed: images become <img> elements, and tensors nested Float32Arrays.

let knownImages = new Map();

async function decode(message) {
  const images = new Map();

  function image(base64) {
    const known = images.get(base64) ?? knownImages.get(base64);
    const node = known ?? el("img", { src: `data:image/png;base64,${base64}`, alt: "" });
    images.set(base64, node);
    return node;
  }

  function nest(floats, [length, ...rest]) {
    if (!rest.length) return floats;
    const size = floats.length / length;
    return range(length).map((at) => nest(floats.subarray(at * size, (at + 1) * size), rest));
  }

  function unpack(value) {
    if (Array.isArray(value)) return value.map(unpack);
    if (value === null || typeof value !== "object") return value;
    if (value.$image) return image(value.$image);
    if (value.$floats) {
      const bytes = Uint8Array.from(atob(value.$floats), (letter) => letter.charCodeAt(0));
      return nest(new Float32Array(bytes.buffer), value.shape);
    }
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, unpack(item)]));
  }

  const unpacked = unpack(message);
  knownImages = images;
  await Promise.all([...images.values()].map((node) => node.decode()));
  return unpacked;
}

/** Calls `show` with the widget's value now, and with each later one. Stale ones are dropped. */
function follow(show) {
  let newest = 0;
  async function update() {
    const turn = ++newest;
    const message = await decode(props.value);
    if (turn === newest && message) show(message);
  }
  watch("value", update);
  update();
}
