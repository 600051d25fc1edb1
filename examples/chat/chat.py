"""The text side of a chat: the chat template, the tokenizer and the terminal. The model runs in main.c.

chat.py MODEL_FOLDER PROGRAM WEIGHTS
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream


class Model:
    """The compiled program, and the tokens that its KV cache holds."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.cached: list[int] = []
        self.capacity = self._answer()

    def next_token(self, tokens: list[int]) -> int:
        """Only the tokens after those that the cache has already go through the model."""
        most = min(len(self.cached), len(tokens) - 1)
        past = next((k for k in range(most) if self.cached[k] != tokens[k]), most)
        print(past, len(tokens) - past, *tokens[past:], file=self.process.stdin, flush=True)
        self.cached = list(tokens)
        return self._answer()

    def _answer(self) -> int:
        assert self.process.stdout
        return int(self.process.stdout.readline() or sys.exit("the model's program has stopped"))


class Chat:
    def __init__(self, folder: Path, model: Model) -> None:
        self.model = model
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        templates = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        self.template = templates.from_string((folder / "chat_template.jinja").read_text(encoding="utf-8"))
        ends = json.loads((folder / "genai_config.json").read_text())["model"]["eos_token_id"]
        self.ends = ends if isinstance(ends, list) else [ends]
        self.longest_reply = model.capacity // 4
        self.messages: list[dict[str, str]] = []

    def answer(self, message: str) -> None:
        prompt = self._make_room(message)
        if prompt is None:
            return
        # A token may end inside a character. The stream then holds its bytes back until the rest have come.
        stream = DecodeStream(skip_special_tokens=True)
        reply = ""
        times = [time.perf_counter()]
        for token in self._generate(prompt):
            times.append(time.perf_counter())
            text = stream.step(self.tokenizer, token) or ""
            print(text, end="", flush=True)
            reply += text
        print(flush=True)
        self.messages.append({"role": "assistant", "content": reply})
        if len(times) > self.longest_reply:
            remark(f"the reply stops at its limit of {self.longest_reply} tokens")
        if len(times) > 2:
            remark(
                f"first token after {times[1] - times[0]:.2f} s, then {(len(times) - 2) / (times[-1] - times[1]):.0f} "
                f"tokens/s; the cache holds {len(self.model.cached)} of {self.model.capacity} tokens"
            )

    def _make_room(self, message: str) -> list[int] | None:
        """Adds the message, and forgets the oldest turns until the cache has room for a reply. Returns the prompt."""
        room = self.model.capacity - self.longest_reply
        messages = [*self.messages, {"role": "user", "content": message}]
        for first in range(0, len(messages), 2):
            text = self.template.render(messages=messages[first:], add_generation_prompt=True)
            prompt: list[int] = self.tokenizer.encode(text, add_special_tokens=False).ids
            if len(prompt) <= room:
                if first > 0:
                    remark(f"the cache is full, so the oldest {first} messages are forgotten")
                self.messages = messages[first:]
                return prompt
        remark(f"that message makes a prompt of {len(prompt)} tokens, and there is room for {room}")
        return None

    def _generate(self, prompt: list[int]) -> Iterator[int]:
        tokens = list(prompt)
        while len(tokens) < len(prompt) + self.longest_reply:
            tokens.append(self.model.next_token(tokens))
            if tokens[-1] in self.ends:
                return
            yield tokens[-1]


def remark(text: str) -> None:
    print(f"[{text}]", file=sys.stderr)


def messages_typed() -> Iterator[str]:
    """A message is a line. A terminal gets a prompt, and line editing, without which it would cut long lines."""
    if sys.stdin.isatty():
        import readline  # noqa: F401
    while True:
        try:
            line = input("\n> " if sys.stdin.isatty() else "")
        except EOFError:
            return
        if line.strip():
            yield os.fsencode(line).decode(errors="replace")


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    with subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        chat = Chat(Path(sys.argv[1]), Model(process))
        for message in messages_typed():
            chat.answer(message)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
