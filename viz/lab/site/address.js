// The address holds the whole set-up: #v=1&check=…&task=circle&lr=0.3&update=400.
// The check comes first, so that a link which was cut short still has it. One that is written by
// hand may leave it out.
const VERSION = "1";
const PLACE = ["update", "lesson", "run", "stepping"]; // the rest are fields

// FNV-1a, of the entries as they mean and not as they are spelt: mail programs respell links.
function checksum(entries) {
  let hash = 0x811c9dc5;
  for (const byte of new TextEncoder().encode(JSON.stringify(entries))) hash = Math.imul(hash ^ byte, 0x01000193);
  return (hash >>> 0).toString(36);
}

export function addressOf(state) {
  const place = PLACE.filter((name) => state[name]).map((name) => [name, String(state[name])]);
  const entries = [...new URLSearchParams([...Object.entries(state.fields), ...place])];
  return `#${new URLSearchParams([["v", VERSION], ["check", checksum(entries)], ...entries])}`;
}

// Gives a state, and what is wrong with the link if anything is.
export function stateIn(address) {
  const given = new URLSearchParams(address.slice(1));
  const [version, check] = ["v", "check"].map((name) => given.get(name));
  const entries = [...given].filter(([name]) => name !== "v" && name !== "check");
  const { update = "0", lesson = "", run = "0", stepping, ...fields } = Object.fromEntries(entries);
  const counts = [update, run].every((text) => /^\d{1,15}$/.test(text));
  let damage = "";
  if (Number(version) > Number(VERSION)) damage = "This link is from a newer lab than this one.";
  else if (!counts || (version !== null && (version !== VERSION || check !== checksum(entries)))) {
    damage = "This link is damaged: it has been cut short or changed.";
  }
  const place = counts ? { update: Number(update), run: Number(run) } : { update: 0, run: 0 };
  return [{ fields, lesson, stepping: Boolean(stepping), ...place }, damage];
}
