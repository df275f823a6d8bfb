extends RefCounted
## Finds the script that `worldbridge godot schema` wrote, and whether it is still current.

const _Compat = preload("../engine.gd")

const DEFAULT_PATH = "res://worldbridge_schema.gd"
const FORMAT = 1


static func find(environment):
	if environment.schema != null:
		return environment.schema
	return load(DEFAULT_PATH) if ResourceLoader.exists(DEFAULT_PATH) else null


## What is wrong with the script, or "".
static func check(schema: Script) -> String:
	var constants := schema.get_script_constant_map()
	var way_out := "Run `worldbridge godot schema` again."
	if constants.get("FORMAT") != FORMAT:
		return "%s was not written for this version of the addon. %s" % [schema.resource_path, way_out]
	if not OS.has_feature("editor"):
		return ""  # An export holds no .proto files.
	for source in constants["SOURCES"]:
		var file = _Compat.open_file(ProjectSettings.globalize_path("res://") + source)
		if file == null:
			continue
		var text: String = file.get_buffer(file.get_length()).get_string_from_utf8()
		if text.replace("\r", "").sha256_text() != constants["SOURCES"][source]:
			return "%s is stale: %s has changed. %s" % [schema.resource_path, source, way_out]
	return ""
