// Loaded before server-everything, which would otherwise listen on every interface and on a fixed port.
import { Server } from "node:net";

const { listen } = Server.prototype;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => process.send(this.address().port));
};
