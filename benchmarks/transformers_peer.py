"""The scripts that people write around transformers. Each prints its seconds, without those of loading."""

import argparse
import time
from pathlib import Path
from typing import Any

import transformers


def lines_of(path: str) -> list[str]:
    return Path(path).read_text(encoding="utf-8").splitlines()


def fine_tune(model: Any, tokenizer: Any, sources: list[str], given: argparse.Namespace) -> float:
    """One epoch of `Seq2SeqTrainer`, with its defaults."""
    if rank := given.lora_rank:
        import peft

        config = peft.LoraConfig(task_type="SEQ_2_SEQ_LM", r=rank, lora_alpha=2 * rank, target_modules="all-linear")
        model = peft.get_peft_model(model, config)
    pairs = zip(sources, lines_of(given.tgt), strict=True)
    trainer = transformers.Seq2SeqTrainer(
        model,
        transformers.Seq2SeqTrainingArguments(given.output, num_train_epochs=1, save_strategy="no", use_cpu=True),
        transformers.DataCollatorForSeq2Seq(tokenizer, model),
        [tokenizer(source, text_target=target) for source, target in pairs],
    )
    return trainer.train().metrics["train_runtime"]


def translate(model: Any, tokenizer: Any, sources: list[str], given: argparse.Namespace) -> float:
    """In batches of similar length, which is quicker than the file's order."""
    started, found = time.perf_counter(), dict[int, str]()
    order = sorted(range(len(sources)), key=lambda index: len(sources[index]))
    for start in range(0, len(order), given.batch_size):
        batch = order[start : start + given.batch_size]
        inputs = tokenizer([sources[index] for index in batch], padding=True, return_tensors="pt")
        ids = model.generate(**inputs, num_beams=given.beam_size, max_new_tokens=2 * inputs.input_ids.size(1) + 8)
        found |= dict(zip(batch, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True))
    Path(given.output).write_text("".join(f"{found[index]}\n" for index in sorted(found)), encoding="utf-8")
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "prompt", "src", "output"):
        parser.add_argument(name)
    parser.add_argument("--tgt", help="fine-tune on these translations")
    for name, default in {"--lora_rank": 0, "--beam_size": 1, "--batch_size": 32}.items():
        parser.add_argument(name, type=int, default=default)
    given = parser.parse_args()
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(given.model)
    tokenizer = transformers.AutoTokenizer.from_pretrained(given.model)
    sources = [f"{given.prompt} {line}" for line in lines_of(given.src)]
    print(f"\nseconds: {(fine_tune if given.tgt else translate)(model, tokenizer, sources, given)}")


if __name__ == "__main__":
    main()
