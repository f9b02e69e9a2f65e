// Runs the scripts on stdin in Pyodide, and prints what each gave. Usage: node pyodide.mjs FOLDER
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { loadPyodide } = await import(pathToFileURL(`${process.argv[2]}/pyodide.mjs`));
const pyodide = await loadPyodide();
pyodide.globals.set("scripts", readFileSync(0, "utf8"));

// eval_code_async is what runPythonAsync calls; used here, values stay Python's own.
console.log(await pyodide.runPythonAsync(`
import contextlib, io, json, sys, types
from pyodide.code import eval_code_async

outcomes = {}
for name, code in json.loads(scripts).items():
    printed, value, error = io.StringIO(), None, None
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            value = await eval_code_async(code, vars(main))
        except Exception as raised:
            error = [type(raised).__name__, getattr(raised, "msg", None) or str(raised)]
    outcomes[name] = {"value": value, "stdout": printed.getvalue(), "error": error}
json.dumps(outcomes, default=repr)
`));
