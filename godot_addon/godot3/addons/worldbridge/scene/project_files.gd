extends Reference
## What the text of a project's scenes and scripts says, for advice that running them cannot give.

const _Compat = preload("../engine.gd")

const _TEXT_KINDS = ["gd", "cs", "tscn"]
## These may put nodes in groups, and cannot be searched.
const _BINARY_KINDS = ["scn", "gdc", "gdextension", "gdns", "pck"]


## The names of all the groups that the project uses, or null if they cannot all be known.
static func group_names():
	if not OS.has_feature("editor"):
		return null
	var names := {}
	var listed := regex("(?:\\bgroups=\\[([^\\]]*)\\])")
	var added := regex("(?:add_to_group|AddToGroup)\\b\\W?\\s*(?:[&^]?[\"']([^\"'%]+)[\"']\\s*[,)])?")
	var quoted := regex("\"([^\"]+)\"")
	for path in _Compat.list_files("res://"):
		if path.get_extension() in _BINARY_KINDS:
			return null
		var text := _read(path) if path.get_extension() in _TEXT_KINDS else ""
		for found in added.search_all(text):
			if found.get_string(1) == "":
				return null
			names[found.get_string(1)] = true
		for found in listed.search_all(text):
			for name in quoted.search_all(found.get_string(1)):
				names[name.get_string(1)] = true
	return names.keys()


## Whether the code of any of the game's scripts matches.
static func scripts_match(pattern: String) -> bool:
	for path in _Compat.list_files("res://"):
		if path.get_extension() in _TEXT_KINDS and line_with(_read(path), pattern) > 0:
			return true
	return false


## Whether any of these words is in the game's scripts, or might be in one that cannot be searched.
static func may_contain(words: Array) -> bool:
	if not OS.has_feature("editor"):
		return true
	for path in _Compat.list_files("res://"):
		if path.get_extension() in _BINARY_KINDS:
			return true
		var text := _read(path) if path.get_extension() in _TEXT_KINDS else ""
		for word in words:
			if word in text:
				return true
	return false


## The number of the first line of code that matches, or 0.
static func line_with(source: String, pattern: String) -> int:
	var found := regex("(?m)^(?![ \\t]*(?:func |//))[^#\\n]*" + pattern).search(source)
	return 0 if found == null else source.substr(0, found.get_end()).count("\n") + 1


static func regex(pattern: String) -> RegEx:
	var compiled := RegEx.new()
	compiled.compile(pattern)
	return compiled


static func _read(path: String) -> String:
	var is_ours := path.begins_with("res://addons/worldbridge/")
	var file = null if is_ours else _Compat.open_file(path)
	return "" if file == null else file.get_as_text()
