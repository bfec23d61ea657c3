#!/usr/bin/env node
import module from "node:module";

// Only what is loaded after this call is cached, so the program is imported below it.
module.enableCompileCache?.();
const { runProgram } = await import("./cli/program.ts");
runProgram(process.argv.slice(2));
