/** @typedef {Record<string, any>} Entry */

/**
 * Our own lockfile, cut down to what a manifest depends on. Cloud Build installs the Functions Framework
 * beside code that reads every Secret, so it must get the very packages that were tested.
 * @param {{name: string, version: string, dependencies: object}} manifest
 * @param {Buffer} ourLockfile
 * @returns {string}
 */
export function lockfileFor({ name, version, dependencies }, ourLockfile) {
  /** @type {{packages: Record<string, Entry>, lockfileVersion: number}} */
  const { packages: all, lockfileVersion } = JSON.parse(ourLockfile.toString());
  /** @type {Map<string, Entry>} */
  const needed = new Map([['', { name, version, dependencies }]]);
  for (const [folder, entry] of needed) {
    for (const dependency of Object.keys({ ...entry.dependencies, ...entry.optionalDependencies })) {
      const path = resolve(all, folder, dependency);
      if (!needed.has(path)) needed.set(path, { ...all[path], dev: undefined });
    }
  }
  return JSON.stringify(
    { name, version, lockfileVersion, requires: true, packages: Object.fromEntries(needed) },
    undefined,
    2,
  );
}

/**
 * As Node does: in the nearest node_modules that has it.
 * @param {Record<string, Entry>} all
 * @param {string} folder
 * @param {string} dependency
 * @returns {string}
 */
function resolve(all, folder, dependency) {
  if (folder === '') return `node_modules/${dependency}`;
  const nested = `${folder}/node_modules/${dependency}`;
  return nested in all
    ? nested
    : resolve(all, folder.slice(0, Math.max(0, folder.lastIndexOf('/node_modules/'))), dependency);
}
