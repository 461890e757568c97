// Bundles src/ into one <style> and one <script>, which the program puts in every page that it writes or serves.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { buildSync } from "esbuild";

const output = process.argv[2];
const { outputFiles } = buildSync({
  entryPoints: ["src/main.tsx"],
  outdir: "out",
  write: false,
  bundle: true,
  minify: true,
  format: "iife",
  target: ["chrome100", "firefox113", "safari16.4"],
  legalComments: "none",
});
const part = (suffix) => outputFiles.find((file) => file.path.endsWith(suffix)).text;
if (/<!--|<\/script/i.test(part(".js"))) throw new Error("the script has text that would end its element");

// Their licences ask to go wherever their code does.
const licences = ["preact", "uplot"].map((name) => `${name}: ${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}`);
mkdirSync(dirname(output), { recursive: true });
writeFileSync(output, `<style>${part(".css")}</style>\n<script>/*\n${licences.join("\n")}*/\n${part(".js")}</script>\n`);
