from onmt.bin.command import Arguments, command
from onmt.config.flags import parse_flags
from onmt.config.server import RequestLimits, ServerOptions
from onmt.config.transforms import TransformOptions
from onmt.config.translation import EngineOptions, SearchOptions, translation_options
from onmt.errors import ConfigError, import_extra


@command
def main(argv: Arguments) -> None:
    description = "Serve translations over HTTP: of -model, or of the models in OpenNMT-py's conf.json."
    short_names = {"model_config": "conf", "m": "conf", "config": "conf", "c": "conf", "d": "debug", "models": "model"}
    groups = (ServerOptions, RequestLimits, EngineOptions, SearchOptions, TransformOptions)
    values = translation_options(parse_flags(argv, description, groups, short_names), ServerOptions, RequestLimits)
    options, limits = ServerOptions.pick(values), RequestLimits.pick(values)
    own = ServerOptions.model_fields | RequestLimits.model_fields
    opt = {key: value for key, value in values.items() if key not in own}
    if opt and not options.model:
        raise ConfigError(f"-{next(iter(opt))} goes with -model. In a conf.json, put it under a model's `opt`.")
    for module in ("fastapi", "uvicorn"):
        import_extra(module, "server")

    from onmt.server.run import serve

    serve(options, limits, opt)


if __name__ == "__main__":
    raise SystemExit(main())
