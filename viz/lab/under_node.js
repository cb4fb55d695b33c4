// Runs the Python script that it is given in Pyodide, as worker.js runs the lab. See export.py.
import { readFileSync } from "node:fs";
import { instance } from "@viz-js/viz";
import { loadPyodide } from "pyodide";

const python = await loadPyodide();
globalThis.graphviz = await instance();
python.mountNodeFS("/export", process.cwd());
try {
  python.runPython("import sys; sys.path.insert(0, '/export/packages')");
  await python.runPythonAsync(readFileSync(process.argv[2], "utf8"));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
