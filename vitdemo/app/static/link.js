// "Copy link", and the parts of the address that Python knows: the tab, the photo and the settings.

import { html } from "../../views/kit/dom.js";
import { choose } from "../../views/kit/frame.js";
import { onChange } from "../../views/kit/model.js";
import { copyButton, isPosition, readAddress, writeAddress } from "./address.js";

/** @import { Host } from "../../views/kit/types.js" */

/**
 * `Address` in `link.py`.
 * @typedef {{ parts: Record<string, string>, stale: string[] | null }} Address
 */

/** @param {Host<Record<string, string>>} host */
function render({ model, el }) {
  const notice = html("p.notice", { hidden: "", role: "status" });
  let isOpening = false;

  function open() {
    isOpening = true;
    choose(model, Object.fromEntries([...readAddress()].filter(([key]) => !isPosition(key))));
  }

  function show() {
    const update = model.get("update");
    if (!update) return;
    const { parts, stale } = /** @type {Address} */ (update.message);
    if (isOpening && !stale) return;
    isOpening = false;
    writeAddress((key) => !isPosition(key), parts, stale ? "replaceState" : "pushState");
    if (!stale?.length) return;
    const text = `That link asks for what is not here (${stale.join(", ")}), so the default is shown.`;
    Object.assign(notice, { textContent: text, hidden: false });
  }

  function onclick({ isTrusted = false }) {
    if (isTrusted) [notice.hidden, isOpening] = [true, false];
  }

  const root = el.appendChild(html(".vd", copyButton(), notice));
  const leaving = new AbortController();
  addEventListener("popstate", open, { signal: leaving.signal });
  addEventListener("click", onclick, { signal: leaving.signal });
  const unfollow = onChange(model, "update", show);
  if (location.hash) open();
  return () => {
    leaving.abort();
    unfollow();
    root.remove();
  };
}

export default { render };
