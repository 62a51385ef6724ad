"""OpenNMT-py's keys that are not options here: renamed ones, harmless ones, and features that we lack."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

from onmt.errors import ConfigError, suggestion

logger = logging.getLogger(__name__)

RENAMED = {
    "rnn_size": "hidden_size",
    "enc_rnn_size": "enc_hid_size",
    "dec_rnn_size": "dec_hid_size",
    "fix_word_vecs_enc": "freeze_word_vecs_enc",
    "fix_word_vecs_dec": "freeze_word_vecs_dec",
    "num_worker": "num_workers",
}
_FOR_BOTH_SIDES = ("subword_nbest", "subword_alpha")

# They tune the old machinery, or only matter to a transform or feature that is refused where it is turned on.
WITHOUT_EFFECT = frozenset(
    """
    max_generator_batches queue_size pool_factor apex_opt_level loss_scale prefetch_factor bucket_size_init
    bucket_size_increment gpu_backend gpu_verbose_level num_threads vocab_sample_queue_size dump_samples
    dump_fields dump_transforms save_config log_file_level verbose scoring_debug exp exp_host use_ckpting
    train_eval_steps train_metrics override_opts save_format reversible_tokenization profile
    shard_size dynamic_dict max_sent_length report_bleu report_rouge

    feat_merge feat_vec_size feat_vec_exponent src_feats_defaults cnn_kernel_width bridge_extra_node
    bidir_edges state_dim n_edge_types n_node n_steps src_ggnn_size aan_useffn num_experts_per_tok
    shared_layer_norm alignment_layer alignment_heads full_context_alignment copy_attn_type copy_attn_force
    reuse_copy_attn copy_loss_by_seqlength lm_prior_lambda lm_prior_tau lora_rank lora_alpha lora_dropout
    quant_type w_bit group_size

    switchout_temperature tokendrop_temperature tokenmask_temperature termbase_path src_spacy_language_model
    tgt_spacy_language_model term_corpus_ratio term_example_ratio src_term_stoken tgt_term_stoken
    tgt_term_etoken term_source_delimiter tm_path fuzzy_corpus_ratio fuzzy_threshold tm_delimiter fuzzy_token
    fuzzymatch_min_length fuzzymatch_max_length penn norm_quote_commas norm_numbers pre_replace_unicode_punct
    post_remove_control_chars permute_sent_ratio rotate_ratio insert_ratio random_ratio mask_ratio mask_length
    poisson_lambda replace_length tags_dictionary_path tags_corpus_ratio max_tags paired_stag paired_etag
    isolated_tag src_delimiter src_eq_tgt same_char same_word scripts_ok scripts_nok src_tgt_ratio avg_tok_min
    avg_tok_max langid doc_length max_context upper_corpus_ratio response_patterns
    """.split()  # noqa: SIM905
)

# key: (the feature, the values that leave it off). The first value is the one that checkpoints record.
MISSING_IN_MODELS: dict[str, tuple[Any, ...]] = {
    "model_task": ("decoder-only language models", "seq2seq"),
    "data_task": ("decoder-only language models", "seq2seq"),
    "model_type": ("input other than text", "text"),
    "data_type": ("input other than text", "text"),
    "n_src_feats": ("source features", 0),
    "copy_attn": ("copy attention", False),
    "coverage_attn": ("coverage attention", False),
    "context_gate": ("context gates", None),
    "global_attention_function": ("sparsemax", "softmax"),
    "generator_function": ("sparsemax", "softmax"),
    "self_attn_type": ("average attention", "scaled-dot", "scaled-dot-flash"),
    "relative_positions_buckets": ("bucketed relative positions", 0),
    "sliding_window": ("sliding-window attention", 0),
    "num_experts": ("mixtures of experts", 0),
    "multiquery": ("multi-query attention", False),
    "num_kv": ("grouped-query attention", 0),
    "parallel_residual": ("parallel residuals", False),
    "lora_layers": ("LoRA", []),
    "lora_embedding": ("LoRA", False),
    "quant_layers": ("quantised training", []),
    "gpt2_pretok": ("GPT-2 pre-tokenisation", False),
}
MISSING: dict[str, tuple[Any, ...]] = MISSING_IN_MODELS | {
    "lambda_align": ("supervised alignment", 0.0),
    "lambda_coverage": ("the coverage loss", 0.0),
    "lm_prior_model": ("language-model priors", None),
    "zero_out_prompt_loss": ("prompts", False),
    "truncated_decoder": ("truncated back-propagation", 0),
    "parallel_mode": ("tensor parallelism", "data_parallel"),
    "src_feats_vocab": ("source features", None),
    "report_align": ("word alignment", False),
    "gold_align": ("word alignment", False),
    "align_debug": ("word alignment", False),
    "dump_beam": ("dumping the beam", ""),
    "ratio": ("stopping beams by a length ratio", 0.0),
}


def _spelling(value: Any) -> str:
    text = str(value).lower()
    return "off" if text in ("", "none", "false", "no", "0", "0.0", "-0.0", "[]", "{}") else text


def refuse_missing_features(values: Mapping[str, Any], features: Mapping[str, tuple[Any, ...]]) -> None:
    for key, (feature, *off) in features.items():
        if values.get(key) is not None and _spelling(values[key]) not in map(_spelling, off):
            raise ConfigError(f"{key}: {values[key]} asks for {feature}, which onmt-semantic does not have.")


def renamed(values: Mapping[str, Any]) -> dict[str, Any]:
    """Under today's names. Where both names are there, today's wins."""
    for key in values.keys() & RENAMED.keys():
        logger.warning("'%s' is now called '%s'.", key, RENAMED[key])
    both: dict[str, Any] = {}
    for key in filter(values.__contains__, _FOR_BOTH_SIDES):
        logger.warning("'%s' is taken as 'src_%s' and 'tgt_%s'.", key, key, key)
        both |= dict.fromkeys((f"src_{key}", f"tgt_{key}"), values[key])
    kept = (key for key in values if key not in _FOR_BOTH_SIDES and RENAMED.get(key) not in values)
    return both | {RENAMED.get(key, key): values[key] for key in kept}


def settle_keys(values: Mapping[str, Any], known: Collection[str], unused: Collection[str] = ()) -> dict[str, Any]:
    """Leaves only `known` keys. `unused` ones belong to another command, and are dropped like harmless ones."""
    refuse_missing_features(values, MISSING)
    settled, dropped = {}, []
    for key, value in renamed(values).items():
        if key in known:
            settled[key] = value
        elif key in WITHOUT_EFFECT or key in unused:
            dropped.append(key)
        elif key not in MISSING:
            raise ConfigError(f"Unknown option '{key}'.{suggestion(key, known)}")
    if dropped:
        logger.info("These options have no effect here: %s.", ", ".join(dropped))
    return settled
