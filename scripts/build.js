// Plain JavaScript, since npm runs it on the installer's own Node when keyferry comes from a git URL.
import { rm, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { bundledLicences } from './build/licences.js';
import { requiredBuiltins } from './build/required-builtins.js';
import { slimKubeConfig } from './build/slim-kube-config.js';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
await rm('dist', { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: { keyferry: 'functions/cli/main.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  minify: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  legalComments: 'none',
  metafile: true,
  // The CommonJS packages in the bundle still call require() for Node's own modules.
  banner: {
    js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
  },
  plugins: [slimKubeConfig, requiredBuiltins],
});
await writeFile('dist/THIRD-PARTY-LICENSES', await bundledLicences(metafile));
