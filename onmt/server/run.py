"""Starting the server."""

import ipaddress
import logging
import socket
from collections.abc import Mapping
from typing import Any

import uvicorn

from onmt.config.server import RequestLimits, ServerOptions
from onmt.errors import UserError
from onmt.memory import keep_freed_memory
from onmt.plugins import load_plugins
from onmt.server.app import create_app
from onmt.server.conf import read_conf, single_model
from onmt.server.served_model import ServedModel

logger = logging.getLogger(__name__)

SECONDS_TO_FINISH = 5  # for open requests, once the server is told to stop


def serve(options: ServerOptions, limits: RequestLimits, opt: Mapping[str, Any]) -> None:
    """Returns when the process is told to stop. `opt` are the translation options of `options.model`."""
    keep_freed_memory()
    load_plugins(options.plugins)
    setups = {0: single_model(options.model, opt)} if options.model else read_conf(options.conf)
    models = {model_id: ServedModel(setup) for model_id, setup in setups.items()}
    with _listen(options.ip, options.port) as listener:
        for model in models.values():
            if model.setup.conf.load:
                model.preload()
        app = create_app(models, limits, options.url_root, options.debug)
        address, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(address).is_loopback:
            logger.warning("Anyone who reaches %s can use this server: it has no authentication.", address)
        host = f"[{address}]" if ":" in address else address
        logger.info("Serving on http://%s:%d/%s", host, port, options.url_root.strip("/"))
        level = "info" if options.debug else "warning"
        uvicorn.Server(uvicorn.Config(app, log_level=level, timeout_graceful_shutdown=SECONDS_TO_FINISH)).run(
            [listener]
        )


def _listen(ip: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((ip, port), family=socket.AF_INET6 if ":" in ip else socket.AF_INET)
    except OSError as error:
        raise UserError(f"Cannot listen on {ip}, port {port}: {error.strerror}.") from error
    # Connections inherit this. Without it, the body of an answer waits for the client to confirm its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
