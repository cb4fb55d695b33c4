// The way to Python: `ask(request)` gives a promise of the answer, and throws if Python is gone.
export const ask = document.documentElement.dataset.engine === "server" ? throughServer() : inWorker();

function throughServer() {
  const post = (path, key, body) => fetch(path, { method: "POST", headers: { "Lab-Key": key }, body });
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key) history.replaceState(null, "", location.pathname);
  // The key works once. Its token lasts as long as this tab, and no other tab can read it.
  const opened = key && post("open", key).then(async (reply) => {
    if (reply.ok) sessionStorage.setItem("token", await reply.text());
  });
  return async (request) => {
    let reply;
    try {
      await opened;
      reply = await post("ask", sessionStorage.getItem("token") ?? "", JSON.stringify(request));
    } catch {
      throw new Error("The lab has stopped. Run microbp lab again; this address keeps your set-up.");
    }
    if (reply.status === 403) {
      throw new Error("This lab answers only the tab that it opened. For another, use the latest address that microbp lab has printed.");
    }
    if (!reply.ok) throw new Error(`The lab could not answer: ${reply.statusText}.`);
    return reply.json();
  };
}

function inWorker() {
  const worker = new Worker("worker.js", { type: "module" }), waiting = [];
  let failure = null;
  worker.onmessage = ({ data: { answer, error } }) => {
    const { resolve, reject } = waiting.shift();
    if (error) reject(new Error(`Python has failed in this browser: ${error}`));
    else resolve(JSON.parse(answer));
  };
  worker.onerror = () => {
    failure = new Error("Python could not start in this browser. Is any of the lab's files missing?");
    for (const { reject } of waiting.splice(0)) reject(failure);
  };
  return (request) => new Promise((resolve, reject) => {
    if (failure) return reject(failure);
    waiting.push({ resolve, reject });
    worker.postMessage(JSON.stringify(request));
  });
}
