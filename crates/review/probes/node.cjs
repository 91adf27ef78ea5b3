// Written by px. It has jest and vitest note how each test ends, and changes nothing else.
const fs = require("fs");
const path = require("path");

const program = path.basename(process.argv[1] || "");
const has = (flag) => process.argv.some((word) => word.startsWith(flag));
const isRunner = /^(jest(\.js)?|vitest(\.mjs)?)$/.test(program);

// A test may start the runner again.
if (isRunner && !process.env.PX_CENSUS_TAKEN && !process.argv.includes("--")) {
  process.env.PX_CENSUS_TAKEN = "1";
  if (program.startsWith("jest")) {
    if (!has("--testResultsProcessor")) process.argv.push(`--testResultsProcessor=${__filename}`);
  } else if (!has("--outputFile") && !["bench", "list", "init"].includes(process.argv[2])) {
    if (!has("--reporter")) process.argv.push("--reporter=default");
    const report = path.join(__dirname, `vitest-${process.pid}-${Date.now()}.xml`);
    process.argv.push("--reporter=junit", `--outputFile.junit=${report}`);
  }
}

module.exports = (results) => {
  const lines = [];
  for (const file of results.testResults) {
    const suite = path.relative(process.cwd(), file.testFilePath);
    if (file.testExecError) lines.push([suite, suite, "failed"]);
    for (const test of file.testResults) {
      let ending = ["passed", "failed"].includes(test.status) ? test.status : "skipped";
      if (test.failing && ending === "passed") ending = "expectedToFail";
      lines.push([suite, [...test.ancestorTitles, test.title].join(" > "), ending]);
    }
  }
  const text = lines.map((line) => `${JSON.stringify(line)}\n`).join("");
  fs.appendFileSync(path.join(__dirname, "results.jsonl"), text);
  return results;
};
