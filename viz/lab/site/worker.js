// In the exported lab, Python runs here, beside the page, so that the page never waits for it.
import createPyodideModule from "./python/pyodide.asm.js";
import { loadPyodide } from "./python/pyodide.js";
import { instance } from "./python/viz.js";

async function start() {
  const indexURL = new URL("python/", location.href).href;
  const download = async (name) => {
    const reply = await fetch(indexURL + name);
    if (!reply.ok) throw new Error(`${name} is missing`);
    return reply.arrayBuffer();
  };
  const [python, packages, graphviz] = await Promise.all([
    loadPyodide({ indexURL, createPyodideModule }), download("packages.zip"), instance(),
  ]);
  globalThis.graphviz = graphviz;
  python.unpackArchive(packages, "zip", { extractDir: "/packages" });
  return python.runPython(`
import sys
sys.path.insert(0, "/packages")
from viz.lab.service import Lab
Lab().answer`);
}

const answer = start();
onmessage = async ({ data }) => {
  try {
    postMessage({ answer: (await answer)(data) });
  } catch (error) {
    postMessage({ error: error.message.trim().split("\n").at(-1) });
  }
};
