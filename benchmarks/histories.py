"""Writes histories of any size with the proportions of recent public transcripts.

A megabyte holds about 30 Bash calls and 10 other calls, and most sessions are in auto mode. Records
are put together from text that is escaped once, which is much faster than json.dumps.
"""

import json
import re
import subprocess
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from random import Random

from benchmarks.commands import WORDS, CommandGenerator
from benchmarks.project_files import build_project_files, write_files

_DAYS = 6
_TOOLS = {"Bash": 750, "Read": 80, "Edit": 80, "Write": 60, "Grep": 5, "Glob": 2, "TaskUpdate": 10}
_TOOLS |= {"mcp__tracker__get_issue": 5, "Skill": 3, "WebFetch": 5}
_MODES = {"auto": 80, "bypassPermissions": 8, "acceptEdits": 6, "default": 6}
_VERSIONS = {"2.1.240": 30, "2.1.358": 70}
_USAGE = (
    '"stop_reason":"tool_use","stop_sequence":null,"usage":{"input_tokens":3,'
    '"cache_creation_input_tokens":1843,"cache_read_input_tokens":88211,"output_tokens":212,'
    '"server_tool_use":{"web_search_requests":0,"web_fetch_requests":0},'
    '"service_tier":"standard","cache_creation":{"ephemeral_1h_input_tokens":1843,'
    '"ephemeral_5m_input_tokens":0},"inference_geo":"","iterations":[],"speed":"standard"}'
)
_CODE = [
    'import { {word} } from "../{word}/{name}";',
    "    const {name} = await {word}.find({ id: {big}, {word}: true });",
    "\tif err := {word}.Save(ctx, {name}); err != nil {",
    "  // The {word} of a {word} is kept until its {word} has been sent to the {word}.",
    "{file}:{n}: {name} is never read",
    "  }",
]
_DECISIONS = {
    "auto": '"source":"config","reasonType":"classifier"',
    "bypassPermissions": '"source":"config","reasonType":"mode"',
}


def write_history(
    home: str | Path, megabytes: float, projects: int = 1, seed: int = 0
) -> list[str]:
    """Create git projects that share `megabytes` of recent transcripts, and return their roots."""
    random = Random(seed)
    text_generator = _TextGenerator(random)
    roots = [str(Path(home, f"project{number}").absolute()) for number in range(projects)]
    for root in roots:
        subprocess.run(["git", "init", "-q", "-b", "main", root], check=True)
        write_files(Path(root), build_project_files())
        directory = _get_transcript_directory(home, root)
        directory.mkdir(parents=True, exist_ok=True)
        remaining_bytes = int(megabytes * 1e6 / projects)
        while remaining_bytes > 0:
            session = _SessionGenerator(random, text_generator, root)
            size = min(remaining_bytes, 4_000_000, 20_000 + int(random.expovariate(1 / 1_100_000)))
            remaining_bytes -= (directory / f"{session.id}.jsonl").write_bytes(
                session.generate_transcript(size)
            )
    return roots


def write_latest_call(home: Path, root: str, command: str) -> None:
    """Add a session to the history of `root` whose only call, `command`, has just prompted."""
    random = Random(command)
    session = _SessionGenerator(random, _TextGenerator(random), root)
    session.mode, session.time = "default", time.time()
    call_records = session.build_call_records("Bash", json.dumps({"command": command}))
    lines = [session.build_prompt_record(), *call_records, ""]
    path = _get_transcript_directory(home, root) / f"{session.id}.jsonl"
    path.write_bytes("\n".join(lines).encode())


def _get_transcript_directory(home: str | Path, root: str) -> Path:
    return Path(home, ".claude", "projects", re.sub("[^A-Za-z0-9]", "-", root))


class _TextGenerator:
    """Generates JSON-escaped text that resembles source code and tool output."""

    def __init__(self, random: Random) -> None:
        self.random = random
        fill = CommandGenerator(random, "").fill_template
        lines = [
            fill(random.choice(_CODE)) + (" ✓" if number % 40 == 0 else "")
            for number in range(8000)
        ]
        self.lines = [json.dumps(line + "\n", ensure_ascii=False)[1:-1] for line in lines]
        self.line_bytes = sum(map(len, self.lines)) / len(self.lines)

    def __call__(self, mean_bytes: int) -> str:
        count = 1 + int(mean_bytes / self.line_bytes * self.random.lognormvariate(-0.72, 1.2))
        start = self.random.randrange(len(self.lines) // 2)
        return '"' + "".join(self.lines[start : start + count]) + '"'


class _SessionGenerator:
    def __init__(self, random: Random, text_generator: _TextGenerator, root: str) -> None:
        self.random, self.generate_text, self.root = random, text_generator, root
        self.commands = CommandGenerator(random, root)
        self.id = str(uuid.UUID(int=random.getrandbits(128), version=4))
        self.mode, self.version = self.choose_weighted(_MODES), self.choose_weighted(_VERSIONS)
        self.time = time.time() - 86400 * random.uniform(0.2, _DAYS)
        self.common_fields = (
            f'"isSidechain":false,"userType":"external","entrypoint":"cli",'
            f'"cwd":{json.dumps(root)},"sessionId":"{self.id}",'
            f'"version":"{self.version}","gitBranch":"main"'
        )

    def choose_weighted(self, weights: dict[str, int]) -> str:
        return self.random.choices(list(weights), list(weights.values()))[0]

    def generate_transcript(self, size: int) -> bytes:
        lines, byte_count = [self.build_prompt_record()], 0
        while byte_count < size:
            records = self.build_turn()
            lines += records
            byte_count += sum(map(len, records))
        return "\n".join([*lines, ""]).encode()

    def build_turn(self) -> list[str]:
        """Return the records of one call, its result, and the average accompanying records."""
        self.time += self.random.uniform(2, 20)
        draw = self.random.random
        lines = [self.build_prompt_record()] if draw() < 0.06 else []
        if draw() < 0.6:
            lines.append(
                self.build_assistant_record(f'{{"type":"text","text":{self.generate_text(1700)}}}')
            )
        thinking = f'{{"type":"thinking","thinking":"","signature":{self.generate_text(3000)}}}'
        lines.append(self.build_assistant_record(thinking))
        for _ in range(2):
            attachment = f'"attachment":{{"type":"reminder","content":{self.generate_text(3000)}}}'
            lines.append(self.build_record("attachment", attachment))
        if draw() < 0.3:
            snapshot = f'"snapshot":{{"notes":{self.generate_text(1000)}}}'
            lines.append(self.build_record("file-history-snapshot", snapshot))
        tool = self.choose_weighted(_TOOLS)
        return lines + self.build_call_records(tool, self.build_tool_input(tool))

    def build_call_records(self, tool: str, tool_input: str) -> list[str]:
        call_id = f"toolu_{self.random.getrandbits(96):024x}"
        use = f'{{"type":"tool_use","id":"{call_id}","name":"{tool}","input":{tool_input}}}'
        output, sample = self.generate_text(2400 if tool == "Bash" else 4200), self.random.random()
        content, has_failed = output, sample < 0.04
        if has_failed:
            content = '"Exit code 1\\n' + output[1:]
        if is_rejected := sample < 0.003:
            content = '"The user doesn\'t want to proceed with this tool use."'
        result = f'{{"tool_use_id":"{call_id}","type":"tool_result","content":{content},'
        result += f'"is_error":{json.dumps(has_failed)}}}'
        fields = f'"message":{{"role":"user","content":[{result}]}},'
        fields += (
            f'"toolUseResult":{{"stdout":{output},"stderr":"","interrupted":false,"isImage":false}}'
        )
        if self.version == "2.1.358" and not is_rejected:
            source = _DECISIONS.get(self.mode, '"source":"user_temporary","grantScope":"once"')
            fields += f',"permissionDecision":{{"decision":"accept",{source}}}'
        return [self.build_assistant_record(use), self.build_record("user", fields)]

    def build_tool_input(self, tool: str) -> str:
        if tool == "Bash":
            fields = {
                "command": self.commands.generate_command(),
                "description": self.commands.fill_template("Check the {word} {word}"),
            }
            return json.dumps(fields, separators=(",", ":"))
        word = self.random.choice(WORDS)
        path = json.dumps(f"{self.root}/src/{word}/{self.random.choice(WORDS)}.ts")
        match tool:
            case "Read":
                return f'{{"file_path":{path}}}'
            case "Edit":
                old_text, new_text = self.generate_text(900), self.generate_text(1500)
                strings = f'"old_string":{old_text},"new_string":{new_text}'
                return f'{{"file_path":{path},{strings}}}'
            case "Write":
                return f'{{"file_path":{path},"content":{self.generate_text(7000)}}}'
            case "Grep" | "Glob":
                return f'{{"pattern":"{word}","path":{json.dumps(self.root)}}}'
            case "WebFetch":
                return f'{{"url":"https://docs.example.com/{word}","prompt":"Summarise."}}'
            case "Skill":
                return '{"skill":"release-notes"}'
        return f'{{"id":"{word}"}}'

    def build_prompt_record(self) -> str:
        message = f'"message":{{"role":"user","content":{self.generate_text(600)}}}'
        return self.build_record("user", f'{message},"permissionMode":"{self.mode}"')

    def build_assistant_record(self, block: str) -> str:
        name = f"{self.random.getrandbits(96):024x}"
        message = f'{{"id":"msg_{name}","type":"message","role":"assistant",'
        message += f'"content":[{block}],{_USAGE}}}'
        return self.build_record("assistant", f'"message":{message},"requestId":"req_{name}"')

    def build_record(self, kind: str, fields: str) -> str:
        record_id = f"{self.random.getrandbits(32):08x}{self.id[8:]}"
        timestamp = datetime.fromtimestamp(self.time, UTC).isoformat(timespec="milliseconds")[:-6]
        suffix = f'"uuid":"{record_id}","timestamp":"{timestamp}Z",{self.common_fields}'
        return f'{{"parentUuid":"{record_id}",{fields},"type":"{kind}",{suffix}}}'
