// In place of Azure's Node worker, which cannot be installed offline. It gives the real @azure/functions in the
// zip the module that the worker gives it, and takes invocations over HTTP in place of gRPC.
const { createServer } = require('node:http');
const Module = require('node:module');
const path = require('node:path');
const { json } = require('node:stream/consumers');

/** @type {Map<string, {metadata: any, callback: Function}>} */
const functions = new Map();
/** @type {any} */
let model;
const core = {
  version: '3.10.0',
  log() {},
  registerHook() {},
  setProgrammingModel: (/** @type {unknown} */ given) => (model = given),
  registerFunction: (/** @type {any} */ metadata, /** @type {Function} */ callback) =>
    functions.set(metadata.name, { metadata, callback }),
};
Module.prototype.require = new Proxy(Reflect.get(Module.prototype, 'require'), {
  apply: (original, self, words) =>
    words[0] === '@azure/functions-core' ? core : Reflect.apply(original, self, words),
});

/** @type {(request: any) => Promise<object>} */
async function invoke({ name, binding, data }) {
  const { metadata, callback } = functions.get(name) ?? {};
  const invocation = model.getInvocationModel({
    invocationId: name,
    metadata,
    request: { inputData: [{ name: binding, data }], triggerMetadata: {} },
    log: (/** @type {string} */ level, /** @type {string} */ _category, /** @type {string} */ text) =>
      process.stdout.write(`${JSON.stringify({ level, text })}\n`),
  });
  const { context, inputs } = await invocation.getArguments();
  return invocation.getResponse(context, await invocation.invokeFunction(context, inputs, callback));
}

void import(path.resolve(require(path.resolve('package.json')).main)).then(() => {
  const server = createServer((request, response) => {
    json(request)
      .then(invoke)
      .then(
        (result) => response.end(JSON.stringify(result, (key, value) => (key === 'bytes' ? [...value] : value))),
        (error) => response.writeHead(500).end(JSON.stringify({ exception: error.message })),
      );
  });
  server.listen(0, '127.0.0.1', () => {
    const index = [...functions.values()].map(({ metadata }) => metadata);
    process.stdout.write(`${JSON.stringify({ address: server.address(), index })}\n`);
  });
});
