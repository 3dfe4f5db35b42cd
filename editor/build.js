// Bundles the editor into a folder, by default the console's, with the licences of all that went into it.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const outdir = process.argv[2] ?? "../web/console/static/editor";

const { metafile } = await build({
  entryPoints: { editor: "src/main.tsx" },
  outdir,
  bundle: true,
  minify: true,
  lineLimit: 400,
  format: "esm",
  target: "es2023",
  legalComments: "none",
  banner: { js: "// Built by `make editor`. The libraries in it are credited in licences.txt." },
  metafile: true,
});

const folders = Object.keys(metafile.inputs).flatMap(
  (path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [],
);
const licences = [...new Set(folders)].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
  const text = file ? readFileSync(join(folder, file), "utf8").trim() : `Licence: ${license}`;
  return `${name} ${version}\n\n${text}\n`;
});
writeFileSync(join(outdir, "licences.txt"), licences.join(`\n${"-".repeat(80)}\n\n`));
