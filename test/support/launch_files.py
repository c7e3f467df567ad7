"""Evaluates the subset of the launch XML that this package uses. ROS's launch system has no wheel."""

import re
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from xml.etree import ElementTree

import yaml

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class LaunchedNode:
    package: str
    executable: str
    namespace: str
    arguments: list
    environment: dict
    files: list
    parameters: dict
    remappings: dict
    ros_arguments: list
    exit_policy: dict

    @property
    def full_name(self):
        return f"{self.namespace.rstrip('/')}/{self.executable}"

    def build_ros_arguments(self, directory):
        """Return the arguments as launch_ros orders them: the files, then one with the parameters of this node."""
        node_file = directory / f"{self.executable}.yaml"
        node_file.write_text(yaml.safe_dump({self.full_name: {"ros__parameters": self.parameters}}))
        files = [word for file in (*self.files, node_file) for word in ("--params-file", str(file))]
        remappings = [word for old, new in self.remappings.items() for word in ("-r", f"{old}:={new}")]
        return self.ros_arguments + files + remappings


@dataclass
class Launch:
    values: dict
    declared: set = field(default_factory=set)
    environment: dict = field(default_factory=dict)
    nodes: dict = field(default_factory=dict)

    def evaluate_element(self, element):
        if "if" in element.attrib and self.expand_substitutions(element.get("if")) != "true":
            return
        if "unless" in element.attrib and self.expand_substitutions(element.get("unless")) != "false":
            return
        if element.tag == "arg":
            self.declared.add(element.get("name"))
            if element.get("name") in self.values:
                return
        attributes = {name: self.expand_substitutions(text) for name, text in element.items() if name != "description"}
        match element.tag:
            case "launch" | "group":
                for child in element:
                    self.evaluate_element(child)
            case "arg":
                self.values[attributes["name"]] = attributes["default"]
            case "let":
                self.values[attributes["name"]] = attributes["value"]
            case "set_env" | "unset_env":
                self.environment[attributes["name"]] = attributes.get("value")
            case "include":
                self.values |= {
                    argument.get("name"): self.expand_substitutions(argument.get("value")) for argument in element
                }
                self.evaluate_element(ElementTree.parse(attributes["file"]).getroot())
            case "node":
                assert attributes["exec"] not in self.nodes
                self.nodes[attributes["exec"]] = self._evaluate_node(element, attributes)
            case _:
                raise NotImplementedError(element.tag)

    def _evaluate_node(self, element, attributes):
        def parse_value(parameter):
            text = self.expand_substitutions(parameter.get("value"))
            return text if parameter.get("type") == "str" or not text else yaml.safe_load(text)

        # Without a name, launch_ros would address the parameters to /**, and params_file could override them.
        assert attributes["pkg"] != "flow_recognition" or attributes["name"] == attributes["exec"]
        return LaunchedNode(
            attributes["pkg"],
            attributes["exec"],
            "/" + attributes["namespace"].lstrip("/"),
            attributes.get("args", "").split(),
            dict(self.environment),
            [Path(self.expand_substitutions(param.get("from"))) for param in element.iterfind("param[@from]")],
            {
                self.expand_substitutions(param.get("name")): parse_value(param)
                for param in element.iterfind("param[@name]")
            },
            {remap.get("from"): self.expand_substitutions(remap.get("to")) for remap in element.iterfind("remap")},
            attributes.get("ros_args", "").split(),
            {name: value for name, value in attributes.items() if name.startswith(("on_exit", "respawn"))},
        )

    def expand_substitutions(self, text):
        """Replace each ``$(name word ...)``, innermost first. A private-use character keeps a result one word."""
        results = {}

        def replace_match(match):
            words = re.findall(r"""'[^']*'|"[^"]*"|\S+""", match[1])
            name, *words = ((word[1:-1] if word[0] in "'\"" else word).translate(results) for word in words)
            key = 0xE000 + len(results)
            results[key] = str(self._substitute(name, *words))
            return chr(key)

        while "$(" in text:
            text, count = re.subn(r"""\$\(((?:[^()"]|"(?:(?!\$\()[^"])*")*)\)""", replace_match, text)
            assert count, text
        return text.translate(results)

    def _substitute(self, name, *words):
        return {
            "var": lambda name, *default: self.values.get(name, *default) if default else self.values[name],
            "find-pkg-share": lambda package: {"flow_recognition": ROOT}[package],
            "exec-in-pkg": lambda executable, _package: executable,
            "command": lambda *_: "",  # Not run: no node's arguments depend on a command's output.
            "equals": lambda left, right: str(left == right != "").lower(),  # As Jazzy's never matches ''
            "not": lambda condition: {"true": "false", "false": "true"}[condition],
            "if": lambda condition, if_true, if_false="": {"true": if_true, "false": if_false}[condition],
            "eval": lambda code, module="math": eval(code, {module: import_module(module)}),
        }[name](*words)


def evaluate_launch_file(name, **arguments):
    result = Launch({name: str(value) for name, value in arguments.items()})
    result.evaluate_element(ElementTree.parse(ROOT / "launch" / f"{name}.launch.xml").getroot())
    return result
