"""``make docs``: fill the generated regions of docs/reference from the code. It needs no ROS.

A region is the text between ``<!-- generated: NAME -->`` and ``<!-- end generated -->``. NAME is ``command COMMAND``,
``node NODE``, ``shared options`` or ``python``.
"""

import ast
import inspect
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import Field, fields, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from typer.main import get_command

import flow_recognition
from flow_recognition.cli.main import app
from flow_recognition.settings import Settings, get_setting_spec

ROOT = Path(__file__).resolve().parents[1]
REFERENCE_DIRECTORY = ROOT / "docs" / "reference"
NODE_PACKAGE = "flow_recognition.ros.nodes"
REGION_PATTERN = re.compile(r"(<!-- generated: (?P<name>.+?) -->\n).*?(<!-- end generated -->)", re.DOTALL)

_OPTION_COLUMNS = ("Option", "Description")
_IS_WRITABLE_BY_DECLARING_FUNCTION = {"declare_settings": False, "declare": True}


def format_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table."""
    lines = ["| " + " | ".join(columns) + " |", "|" + "---|" * len(columns)]
    for row in rows:
        cells = [cell.replace("|", r"\|") for cell in row]
        lines.append("| " + " | ".join(cells) + " |")
    return "\n".join(lines)


def format_names(names: Iterable[str]) -> str:
    """Return ``names`` as a comma-separated list of code spans."""
    return ", ".join(f"`{name}`" for name in names)


def format_summary(docstring: str | None) -> str:
    """Return the first paragraph of a docstring as one line of Markdown."""
    first_paragraph = inspect.cleandoc(docstring or "").partition("\n\n")[0]
    return " ".join(first_paragraph.replace("``", "`").split())


def list_commands(group: Any) -> dict[str, Any]:
    """Return the Click commands under ``group`` that can be run, by their space-separated names."""
    commands = {}
    for name, command in group.commands.items():
        is_group = hasattr(command, "commands")
        if not is_group or command.invoke_without_command:
            commands[name] = command
        if is_group:
            for subcommand_name, subcommand in list_commands(command).items():
                commands[f"{name} {subcommand_name}"] = subcommand
    return commands


def format_option(parameter: Any) -> tuple[str, str]:
    """Return the table row of a Click option or argument."""
    description = parameter.help or ""
    if parameter.param_type_name == "argument":
        return f"`{parameter.metavar or parameter.name.upper()}`", description

    flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
    usage = f"{flags} {parameter.metavar}" if parameter.metavar else flags
    if parameter.required:
        description += " Required."
    elif parameter.default not in (None, "") and parameter.default is not False:
        description += f" Default: `{parameter.default}`."
    return f"`{usage}`", description


def find_setting_options(command: Any, settings_class: type[Settings]) -> list[Any]:
    """Return the options of ``command`` that ``settings_class`` declares; none unless it has all of them."""
    options_by_name = {parameter.name: parameter for parameter in command.params}
    options = []
    for setting_field in fields(settings_class):
        option = options_by_name.get(setting_field.name)
        if option is None or not (option.help or "").startswith(get_setting_spec(setting_field).description):
            return []
        options.append(option)
    return options


def list_class_calls(module_name: str) -> list[ast.Call]:
    """Return the calls in the module `module_name`, and in this package's modules that define its base classes."""
    module_file = ROOT / f"{module_name.replace('.', '/')}.py"
    syntax_nodes = list(ast.walk(ast.parse(module_file.read_text(encoding="utf-8"))))
    base_names = set()
    for syntax_node in syntax_nodes:
        if isinstance(syntax_node, ast.ClassDef):
            base_names |= {ast.unparse(base).partition("[")[0] for base in syntax_node.bases}

    calls = []
    for syntax_node in syntax_nodes:
        if isinstance(syntax_node, ast.Call):
            calls.append(syntax_node)
        elif isinstance(syntax_node, ast.ImportFrom):
            imported_module_name = syntax_node.module or ""
            imports_base = any(alias.name in base_names for alias in syntax_node.names)
            if imports_base and imported_module_name.startswith("flow_recognition."):
                calls += list_class_calls(imported_module_name)
    return calls


def find_node_settings(node_name: str) -> dict[type[Settings], bool]:
    """Return the settings classes that a node declares, and whether each is writable.

    The node's source is parsed, because importing it needs ROS.
    """
    classes_by_name = {settings_class.__name__: settings_class for settings_class in Settings.__subclasses__()}
    is_writable_by_class = {}
    for call in list_class_calls(f"{NODE_PACKAGE}.{node_name}"):
        function_name = ast.unparse(call.func).rpartition(".")[2]
        if function_name not in _IS_WRITABLE_BY_DECLARING_FUNCTION:
            continue
        for argument in call.args:
            if isinstance(argument, ast.Name) and argument.id in classes_by_name:
                settings_class = classes_by_name[argument.id]
                is_writable_by_class[settings_class] = _IS_WRITABLE_BY_DECLARING_FUNCTION[function_name]
    return {
        settings_class: is_writable_by_class[settings_class]
        for settings_class in Settings.__subclasses__()
        if settings_class in is_writable_by_class
    }


def format_parameter(setting_field: "Field[Any]", is_writable: bool) -> tuple[str, str, str]:
    """Return the table row of a node parameter."""
    spec = get_setting_spec(setting_field)
    description = spec.description
    if spec.limits:
        limits = "{:.10g} to {:.10g} {}".format(*spec.limits, spec.unit)
        description += f" From {limits.strip()}."
    if spec.choices:
        description += f" One of {format_names(spec.choices)}."
    default = setting_field.default
    default_text = str(default).lower() if isinstance(default, bool) else str(default)
    name = f"`{setting_field.name}`" + (" (writable)" if is_writable else "")
    return name, f"`{default_text}`" if default_text else "", description


def format_signature(name: str, function: Any) -> str:
    """Return a call of ``function`` as a code span. ``name=…`` stands for an optional parameter."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name != "self":
            is_optional = parameter.default is not parameter.empty
            parameters.append(f"{parameter.name}=…" if is_optional else parameter.name)
    return f"`{name}({', '.join(parameters)})`"


def format_class(class_: type) -> tuple[str, str, str]:
    """Return the table row of an API class: its name, summary and public members."""
    field_names = [field.name for field in fields(class_)] if is_dataclass(class_) else []
    members = [f"`{name}`" for name in field_names if not name.startswith("_")]
    for name, member in inspect.getmembers(class_):
        if name.startswith("_"):
            continue
        if inspect.isfunction(member):
            members.append(format_signature(name, member))
        elif isinstance(member, property | cached_property):
            members.append(f"`{name}`")
    has_explicit_constructor = "__init__" in vars(class_) and not is_dataclass(class_)
    title = format_signature(class_.__name__, class_) if has_explicit_constructor else f"`{class_.__name__}`"
    return title, format_summary(class_.__doc__), ", ".join(members)


def render_python_names() -> str:
    """Return the tables of the API's functions and classes."""
    function_rows = []
    class_rows = []
    for name in flow_recognition.__all__:
        value = getattr(flow_recognition, name)
        if inspect.isclass(value):
            class_rows.append(format_class(value))
        else:
            function_rows.append((format_signature(name, value), format_summary(value.__doc__)))
    function_table = format_table(("Function", "Description"), function_rows)
    class_table = format_table(("Class", "Description", "Members"), class_rows)
    return f"{function_table}\n\n{class_table}"


class ReferenceRenderer:
    """Renders the regions. An option that several commands share is described once, and linked from the others."""

    def __init__(self) -> None:
        self.commands = list_commands(get_command(app))
        self._shared_options: dict[type[Settings], list[Any]] = {}
        for settings_class in Settings.__subclasses__():
            option_lists = [find_setting_options(command, settings_class) for command in self.commands.values()]
            option_lists = [options for options in option_lists if options]
            if len(option_lists) > 1:
                self._shared_options[settings_class] = option_lists[0]

        row_counts: Counter[tuple[str, str]] = Counter()
        for command in self.commands.values():
            for parameter in self._list_ungrouped(command):
                # The meaning of --output depends on the command.
                if parameter.param_type_name == "option" and "--output" not in parameter.opts:
                    row_counts[format_option(parameter)] += 1
        self._common_rows = [row for row, count in row_counts.items() if count > 1]

    def update_page(self, page: str) -> str:
        """Return the text ``page`` with every region rendered anew."""
        return REGION_PATTERN.sub(lambda match: f"{match[1]}{self._render_region(match['name'])}\n{match[3]}", page)

    def _render_region(self, region_name: str) -> str:
        match region_name.split(maxsplit=1):
            case ["command", command_name]:
                return self._render_command(command_name)
            case ["node", node_name]:
                return self._render_node(node_name)
            case ["shared", "options"]:
                return self._render_shared_options()
            case ["python"]:
                return render_python_names()
        raise ValueError(f"unknown generated region {region_name!r}; see the docstring of {Path(__file__).name}")

    def _list_ungrouped(self, command: Any) -> list[Any]:
        """Return the parameters of ``command`` that are in no shared settings class."""
        grouped_options = []
        for settings_class in self._shared_options:
            grouped_options += find_setting_options(command, settings_class)
        return [parameter for parameter in command.params if parameter not in grouped_options]

    def _render_command(self, command_name: str) -> str:
        command = self.commands[command_name]
        rows = []
        links = []
        for parameter in self._list_ungrouped(command):
            row = format_option(parameter)
            if row in self._common_rows:
                links.append(f"[`{parameter.opts[0]}`](#common-options)")
            else:
                rows.append(row)
        for settings_class in self._shared_options:
            if find_setting_options(command, settings_class):
                links.append(f"[{settings_class.__name__}](#{settings_class.__name__.lower()})")

        paragraphs = [format_summary(command.help)]
        if rows:
            paragraphs.append(format_table(("Argument", "Description"), rows))
        if links:
            paragraphs.append(f"Shared options: {', '.join(links)}.")
        return "\n\n".join(paragraphs)

    def _render_shared_options(self) -> str:
        paragraphs = ["### Common options", format_table(_OPTION_COLUMNS, self._common_rows)]
        for settings_class, options in self._shared_options.items():
            paragraphs.append(f"### {settings_class.__name__}")
            paragraphs.append(format_summary(settings_class.__doc__))
            paragraphs.append(format_table(_OPTION_COLUMNS, map(format_option, options)))
        return "\n\n".join(paragraphs)

    def _render_node(self, node_name: str) -> str:
        rows = []
        for settings_class, is_writable in find_node_settings(node_name).items():
            if settings_class in self._shared_options:
                names = format_names(setting_field.name for setting_field in fields(settings_class))
                link = f"See [{settings_class.__name__}](cli.md#{settings_class.__name__.lower()})."
                rows.append((f"{names} (writable)" if is_writable else names, "", link))
            else:
                rows += [format_parameter(setting_field, is_writable) for setting_field in fields(settings_class)]
        return format_table(("Parameter", "Default", "Description"), rows)


def main() -> None:
    """Rewrite the generated regions of every reference page."""
    renderer = ReferenceRenderer()
    for page_file in REFERENCE_DIRECTORY.glob("*.md"):
        page_file.write_text(renderer.update_page(page_file.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    main()
