"""Adds the plugin to the providers of sessions that other people's code makes."""

import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any

PROVIDER = "ConvopsExecutionProvider"
_CPU_PROVIDER = "CPUExecutionProvider"

Providers = list[tuple[str, dict[Any, Any]]]

# The plugin's options for every session. They are empty until InferenceSession is wrapped.
_settings: dict[str, str] = {}


def stated_threads(options: Any) -> int:
    """The size of a session's pool, or 0 where the plugin has to count it."""
    if options is None or not getattr(options, "use_per_session_threads", True):
        return 0
    return max(int(options.intra_op_num_threads), 0)


def with_plugin(providers: Any, provider_options: Any, settings: Mapping[str, str]) -> Providers:
    """The caller's providers, with the plugin just before the CPU's. Its own options for it win."""
    if providers is not None and provider_options is not None:
        pairs = list(zip(providers, provider_options, strict=True))
    else:
        pairs = [
            (entry, {}) if isinstance(entry, str) else entry
            for entry in providers or [_CPU_PROVIDER]
        ]
    own = dict(pairs).get(PROVIDER, {})
    others = [(name, options) for name, options in pairs if name != PROVIDER]
    place = next((i for i, (name, _) in enumerate(others) if name == _CPU_PROVIDER), len(others))
    return [*others[:place], (PROVIDER, {**settings, **own}), *others[place:]]


def _start(
    start: Callable[[Any, Any], None], options: Any, providers: Any, provider_options: Any
) -> None:
    """Calls `start` with the plugin among the providers, or else with the caller's own."""
    # A group cannot be saved, and a list of providers would displace those in the options.
    if options is not None and (
        options.optimized_model_filepath or (not providers and options.has_providers())
    ):
        return start(providers, provider_options)
    try:
        settings = {**_settings, "threads": str(stated_threads(options))}
        return start(with_plugin(providers, provider_options, settings), None)
    except Exception as error:  # those of ONNX Runtime have no common base
        cause = str(error)
    start(providers, provider_options)  # if this fails too, the fault is the caller's
    warnings.warn(f"this session runs without convops: {cause}", stacklevel=3)


def _wrap(session_class: Any) -> None:
    """It changes the class itself, which reaches its subclasses and those who have imported it."""
    create, recreate = session_class.__init__, session_class.set_providers

    @functools.wraps(create)
    def __init__(
        self: Any,
        path_or_bytes: Any,
        sess_options: Any = None,
        providers: Any = None,
        provider_options: Any = None,
        **keywords: Any,
    ) -> None:
        start = functools.partial(create, self, path_or_bytes, sess_options, **keywords)
        _start(start, sess_options, providers, provider_options)

    @functools.wraps(recreate)
    def set_providers(self: Any, providers: Any = None, provider_options: Any = None) -> None:
        options = self._sess_options_initial  # the session's own die with it
        _start(functools.partial(recreate, self), options, providers, provider_options)

    session_class.__init__, session_class.set_providers = __init__, set_providers


def add_to_every_session(settings: Mapping[str, str]) -> None:
    import onnxruntime

    if not _settings:
        _wrap(onnxruntime.InferenceSession)
    _settings.update(settings)
