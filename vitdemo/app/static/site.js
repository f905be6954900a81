// The host of an exported site.

import { html, pressOnly, put } from "../../views/kit/dom.js";
import { createModel, link } from "../../views/kit/model.js";
import { followColourScheme } from "../../views/kit/standalone.js";
import { copyButton, isPosition, readAddress, writeAddress } from "./address.js";
import { keepPosition } from "./position.js";
import tour from "./tour.js";

/** @import { Cleanup, Model, Sent, View } from "../../views/kit/types.js" */
/** @import { CloseupChoice, Update } from "../../views/messages.js" */

/**
 * `Contents` in `export.py`.
 * @typedef {object} Contents
 * @property {{ name: string, image: { $image: string } }[]} photos
 * @property {Record<string, string[]>} tabs
 * @property {Record<string, string>} files
 * @property {string[]} views
 */

const MORE =
  "These pictures were computed beforehand. For your own photos, models and settings, run vitdemo.";
const STALE = "That link names a tab or a photo that this site does not have.";

/** @type {(base64: string) => Promise<Update>} */
function unzipped(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
}

/** From a `file://` address, only a script can be loaded. @param {Contents["files"]} files */
function loader(files) {
  /** @type {Map<string, PromiseWithResolvers<Update>>} */
  const loads = new Map();
  const vitdemoLoaded = (/** @type {string} */ key, /** @type {string} */ packed) =>
    loads.get(key)?.resolve(unzipped(packed));
  Object.assign(window, { vitdemoLoaded });

  return (/** @type {string} */ key) => {
    let load = loads.get(key);
    if (!load) {
      load = Promise.withResolvers();
      loads.set(key, load);
      const text = "This picture is not part of the site.";
      const fail = () =>
        load?.resolve({
          status: "error",
          message: null,
          text,
          done: null,
          notices: [],
          cached: false,
        });
      if (key in files) document.head.append(html("script", { src: files[key], onerror: fail }));
      else fail();
    }
    return load.promise;
  };
}

/** @type {(contents: Contents, modules: View[]) => void} */
export function show({ photos, tabs, files, views }, modules) {
  const [load, hub, names] = [loader(files), createModel({}), Object.keys(tabs)];
  /** @type {Cleanup[]} */
  let cleanups = [];
  let [tab, photo] = [names[0], 0];

  const notice = html("p.notice", { hidden: "" }, STALE);
  const [main, guide] = [html("main"), html("div")];
  const tabButtons = names.map((name) =>
    html(
      "button",
      { role: "tab", onclick: () => go(name, photo) },
      name[0].toUpperCase() + name.slice(1),
    ),
  );
  const photoButtons = photos.map(({ name, image }, place) => {
    const picture = html("img", { src: `data:image/png;base64,${image.$image}`, alt: name });
    return html("button", { title: name, onclick: () => go(tab, place) }, picture);
  });

  /** @type {(toTab: string, toPhoto: number) => void} */
  function go(toTab, toPhoto) {
    if (toTab === tab && toPhoto === photo) return;
    const outdated = (/** @type {string} */ key) => toPhoto !== photo || !isPosition(key);
    writeAddress(outdated, { tab: toTab, photo: photos[toPhoto].name }, "pushState");
    follow();
  }

  /** @param {string} name */
  function mount(name) {
    let wanted = "";
    /** @param {string} key */
    async function fetchUpdate(key) {
      wanted = key;
      const update = await load(key);
      if (wanted === key) model.set("update", update);
    }
    /** The Attack card's images are the only choices that were computed. @param {Sent<unknown>} sent */
    function answer(sent) {
      const { model, attack, tile } = /** @type {CloseupChoice} */ (sent.choice);
      fetchUpdate(`${name} ${model} ${attack} ${tile ?? photo}`);
    }
    /** @type {Model<unknown>} */
    const model = createModel({ has_python: false, has_closeups: true }, answer);
    const el = main.appendChild(html("div", { id: name }));
    if (name !== "closeup") fetchUpdate(`${name} ${`${name} ` in files ? "" : photo}`);
    const view = modules[views.indexOf(name)];
    return [link(model, hub), view.render({ model, el }), keepPosition(name, model, el)];
  }

  function follow() {
    const asked = readAddress();
    const place = photos.findIndex(({ name }) => name === (asked.get("photo") ?? photos[0].name));
    const named = asked.get("tab") ?? names[0];
    notice.hidden = place >= 0 && names.includes(named);
    [tab, photo] = [names.includes(named) ? named : names[0], Math.max(0, place)];
    for (const cleanup of cleanups) cleanup();
    hub.set("closeups", null);
    for (const [at, each] of tabButtons.entries()) each.ariaSelected = String(names[at] === tab);
    pressOnly(photoButtons, photo);
    put(main);
    cleanups = tabs[tab].flatMap(mount);
  }

  const masthead = html(
    ".tools",
    html("h1", "vitdemo"),
    guide,
    copyButton(),
    html(".photos", photoButtons),
  );
  const tablist = html("nav", { role: "tablist" }, tabButtons);
  document.body.append(
    html(".vd.site", masthead, tablist, notice),
    main,
    html("footer.vd.site.note", MORE),
  );
  followColourScheme();
  tour.render({ model: hub, el: guide });
  addEventListener("popstate", follow);
  follow();
}
