// serverless reads this before it loads a plugin, and only as CommonJS.

/**
 * @param {{options: import('./request.js').Options, resolveConfigurationProperty: (path: string[]) => Promise<any>}} context
 * @returns {Promise<object>}
 */
module.exports = async ({ options, resolveConfigurationProperty }) => {
  const { stackFor } = await import('./stacks.js');
  return stackFor(options, await resolveConfigurationProperty(['params']));
};
