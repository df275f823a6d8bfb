@tool
extends EditorPlugin
## Adds the dock and the agent's inspector to the editor.

const _Dock = preload("dock.gd")
const _Inspector = preload("inspector.gd")
const _Warnings = preload("warnings.gd")

const _AUTOLOAD = "Worldbridge"
const _SECONDS_BETWEEN_CHECKS = 1.0

var _dock: _Dock
var _inspector: _Inspector


func _enter_tree() -> void:
	_dock = _Dock.new(get_undo_redo())
	add_control_to_dock(DOCK_SLOT_RIGHT_BL, _dock)
	_inspector = _Inspector.new()
	add_inspector_plugin(_inspector)
	EditorInterface.get_resource_filesystem().filesystem_changed.connect(_on_file_changed)
	resource_saved.connect(_on_file_changed)
	scene_saved.connect(_on_file_changed)
	# A warning may depend on any node, script or project setting, and no one signal tells of all.
	var timer := Timer.new()
	timer.timeout.connect(_dock.update_warnings)
	add_child(timer)
	timer.start(_SECONDS_BETWEEN_CHECKS)


func _exit_tree() -> void:
	EditorInterface.get_resource_filesystem().filesystem_changed.disconnect(_on_file_changed)
	resource_saved.disconnect(_on_file_changed)
	scene_saved.disconnect(_on_file_changed)
	remove_inspector_plugin(_inspector)
	remove_control_from_docks(_dock)
	_dock.free()
	for timer: Node in get_children():
		timer.free()


func _enable_plugin() -> void:
	if not ProjectSettings.has_setting("autoload/" + _AUTOLOAD):
		add_autoload_singleton(_AUTOLOAD, "res://addons/worldbridge/worker/worker.gd")


# Godot 4.5 and later call this. A scene that a trainer may attach to must be started in step.
func _run_scene(scene: String, arguments: PackedStringArray) -> PackedStringArray:
	var path: String = scene if scene else ProjectSettings.get_setting("application/run/main_scene")
	var packed := load(path) as PackedScene if ResourceLoader.exists(path) else null
	if packed != null and _opens_port(packed.get_state()):
		arguments.append_array(["--fixed-fps", str(_ticks_per_second())])
	return arguments


func _on_file_changed(_file: Variant = null) -> void:
	_Warnings.forget_searches()


static func _ticks_per_second() -> int:
	return ProjectSettings.get_setting("physics/common/physics_ticks_per_second")


static func _opens_port(state: SceneState) -> bool:
	for node: int in state.get_node_count():
		for property: int in state.get_node_property_count(node):
			if state.get_node_property_name(node, property) == &"attach_port":
				return state.get_node_property_value(node, property) != 0
		var instanced := state.get_node_instance(node)
		if instanced != null and _opens_port(instanced.get_state()):
			return true
	return false
