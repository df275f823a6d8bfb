extends Reference
## Looks for a pattern in the scripts of running nodes, reading each script once.

const _Nodes = preload("nodes.gd")
const _ProjectFiles = preload("project_files.gd")

const WAITS = "(?i)create_?(timer|tween)"
## Within one function.
const WAITS_TO_QUIT = WAITS + "(?:.*\\n(?=\\s))*?.*\\bquit\\b"

var _pattern := ""
var _matches := {}


func _init(pattern: String) -> void:
	_pattern = pattern


## Whether any of these nodes, or any below them, has a script that matches.
func finds_in(roots: Array) -> bool:
	for root in roots:
		for node in _Nodes.descendants(root) if is_instance_valid(root) else []:
			var script = node.get_script()
			while script != null:
				if not _matches.has(script):
					var is_ours: bool = script.resource_path.begins_with("res://addons/worldbridge/")
					_matches[script] = not is_ours and _ProjectFiles.line_with(script.source_code, _pattern) > 0
				if _matches[script]:
					return true
				script = script.get_base_script()
	return false
