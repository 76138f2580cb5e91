// A list as a command and as a request, quoted for a POSIX shell.
import { button, h } from "../core/dom.js";
import { key } from "../core/key.js";
import { announce, note } from "../parts/parts.js";

const quoted = (word) => (/^[\w@%+:,./-][\w@%+:,./=-]*$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);
const joined = (words) => words.map(quoted).join(" ");

/** `rules` are { name, value, isSwitch }; `source` is what the service was started with. */
export function commandLine({ verb, flags = [], item, takesModel = true }, source, rules) {
  const model = source.lastIndexOf("--model");
  const own = takesModel || model < 0 ? source : source.toSpliced(model, 2);
  const given = rules.flatMap(({ name, value, isSwitch }) =>
    [name === "n" ? "-n" : `--${name.replaceAll("_", "-")}`, ...(isSwitch ? [] : [value])]);
  // A new shop has no log, so its arguments start with a flag.
  const [log, reading] = own[0]?.startsWith("--") ? [[], own] : [[own[0] ?? "SOURCE"], own.slice(1)];
  // After "--", an id that starts with a dash is not taken for a flag.
  const [early, late] = item === undefined ? [[], []] : item.startsWith("-") ? [[], ["--", item]] : [[item], []];
  return joined(["tidewalk", verb, ...log, ...early, ...reading, ...flags, ...given, ...late]);
}

export function request(path, pairs) {
  const lines = [
    joined(["curl", "-G", new URL(path, document.baseURI).href]),
    ...(key.get() ? [`-H "Authorization: Bearer $TIDEWALK_API_KEY"`] : []),
    ...pairs.map(([name, value]) => joined(["--data-urlencode", `${name}=${value}`])),
  ];
  return lines.join(" \\\n  ");
}

/** The text, which a narrow screen may break between words but not at a flag's hyphens. */
export const unbroken = (text) => text.split(/(?<= )(-[\w-]+)/).map((part, place) => (place % 2 ? h("span.flag", part) : part));

/** Shows `code`, whose text may change, and copies it once `isReady()` resolves to true. */
export function copyable(title, code, isReady, about) {
  async function copy() {
    if (!(await isReady())) return announce("Nothing was copied: a rule is not complete.", { failed: true });
    try {
      await navigator.clipboard.writeText(code.textContent);
      announce("Copied.");
    } catch {
      getSelection().selectAllChildren(code); // browsers lend the clipboard only over HTTPS or on loopback
      announce("It is selected. Press Ctrl+C or ⌘C to copy it.");
    }
  }
  const copier = button("Copy", copy, { "aria-label": `Copy the ${title.toLowerCase()}` });
  return h("div.copyable", h("div.tools", h("h3", title), copier), h("pre", code), about && note(about));
}
