// Preloaded into each process that has a cloud's SDK in it. Every connection to another machine, metadata
// addresses included, goes to the stand-in instead, so the product runs with its real host names.
const { Server, Socket } = require('node:net');

const [plainPort, tlsPort, dnsPort] = (process.env.STAND_IN_PORTS ?? '').split(',').map(Number);
const connect = Reflect.get(Socket.prototype, 'connect');

/**
 * @this {Socket}
 * @param {any[]} given
 */
function redirected(...given) {
  // net.connect passes its arguments on as one array.
  const list = Array.isArray(given[0]) ? given[0] : given;
  const { host, port, path } = list[0];
  if (typeof list[0] !== 'object') throw new Error('A connection without options would escape the stand-in.');
  if (!path && host !== '127.0.0.1') {
    list[0] = { ...list[0], host: '127.0.0.1', port: Number(port) === 443 ? tlsPort : plainPort };
  }
  return Reflect.apply(connect, this, given);
}

Socket.prototype.connect = redirected;
require('node:dns').promises.setServers([`127.0.0.1:${dnsPort}`]);

// The Functions Framework would listen on every address.
Server.prototype.listen = new Proxy(Reflect.get(Server.prototype, 'listen'), {
  apply: (listen, server, [port, ...rest]) =>
    Reflect.apply(
      listen,
      server,
      typeof port === 'object' || rest.length > 1 ? [port, ...rest] : [port, '127.0.0.1', ...rest],
    ),
});
