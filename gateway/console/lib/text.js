// The one way by which text gets onto the page.

/** The set of `is_unseen` in src/text.rs: what a reader could miss, or take for a plain space. And piles of accents. */
const UNSEEN =
  /(\p{M}{5,1000}|(?:(?! )[\p{Cc}\p{Cf}\p{Z}\p{Co}\p{Cn}\p{Cs}\u115f\u1160\u2800\u3164\uffa0]|\u034f|\u17b4|\u17b5|[\u180b-\u180f]|[\ufe00-\ufe0f]|[\u{e0100}-\u{e01ef}]){1,1000})/u;

/** @type {Record<string, string>} */
const SHORT_ESCAPES = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** @param {string} unseen */
function spell(unseen) {
  return Array.from(unseen, (c) => SHORT_ESCAPES[c] ?? `\\u{${c.codePointAt(0)?.toString(16)}}`).join("");
}

/**
 * Text nodes, with unseen characters spelled out and marked.
 * @param {string} text
 * @returns {Node[]}
 */
export function textNodes(text) {
  return text.split(UNSEEN).map((part, index) => {
    if (index % 2 === 0) return new Text(part);
    const mark = document.createElement("mark");
    mark.title = "Invisible characters";
    mark.append(spell(part));
    return mark;
  });
}

/**
 * For a `pre`: the same, but a line feed ends the line.
 * @param {string} text
 */
export function textLines(text) {
  return text.split("\n").flatMap((line, index) => (index ? [new Text("\n"), ...textNodes(line)] : textNodes(line)));
}
