@tool
extends RefCounted
## The usual mistakes in setting up a scene, as the editor's configuration warnings.

const _AgentSettings = preload("../agent/settings.gd")
const _EnvWorld = preload("../rl_env_world.gd")
const _Nodes = preload("../scene/nodes.gd")
const _ProjectFiles = preload("../scene/project_files.gd")
const _Readings = preload("../sensors/readings.gd")

const _SIZES = [
	"rays", "rows", "columns", "count", "length", "max_distance", "max_speed", "width", "height"
]

## What searching the project's files gave, by what was asked.
static var _searched := {}


static func of(node: Node) -> PackedStringArray:
	var scene := _scene_of(node)
	if _Nodes.is_agent(node):
		return PackedStringArray(_of_agent(node, scene))
	if _Nodes.is_environment(node):
		return PackedStringArray(_of_environment(node))
	if _Nodes.is_sensor(node):
		return PackedStringArray(_of_sensor(node, scene))
	if node is _EnvWorld and not node.has_method("get_data"):
		return ["%s is an RLEnvWorld, so its script must define get_data." % node.name]
	return []


## Call when a file of the project has changed.
static func forget_searches() -> void:
	_searched.clear()


## The names in the project's Input Map. In the editor, InputMap holds the editor's own.
static func input_actions() -> Array:
	var names := []
	for property: Dictionary in ProjectSettings.get_property_list():
		if property["name"].begins_with("input/") and not "." in property["name"]:
			names.append(property["name"].trim_prefix("input/"))
	return names


static func _of_environment(environment: Node) -> Array:
	var warnings := []
	if not ProjectSettings.has_setting("autoload/Worldbridge"):
		warnings.append("The Worldbridge autoload is missing. Run `worldbridge godot install`.")
	if environment.repeat_action < 1:
		warnings.append("%s's repeat_action must be at least 1." % environment.name)
	var agents := _Nodes.agents(_Nodes.scope(environment))
	if agents.is_empty() and not _Nodes.has_own_script(environment):
		warnings.append("The scene has no agent. Add an RLAgent, RLAgent2D or RLAgent3D.")
	var has_end := agents.any(func(agent: Node) -> bool: return not agent.end_signals.is_empty())
	if agents and environment.max_steps == 0 and not has_end:
		if not _is_called("end_episode|reload_current_scene|change_scene\\w*"):
			warnings.append("No episode ever ends. Set max_steps, or an agent's end_signals.")
	return warnings


static func _of_agent(agent: Node, scene: Node) -> Array:
	var warnings := _AgentSettings.check(agent, input_actions())
	# An autoload is not in the editor's tree, so a path from the root cannot be checked.
	warnings = warnings.filter(func(warning: String) -> bool: return not warning.begins_with("'/"))
	var is_counted: bool = agent.discrete_actions + agent.continuous_actions > 0
	if agent.has_method("set_action") and not is_counted and agent.input_actions.is_empty():
		if not _Nodes.overrides(agent, "get_action_space"):
			var text := "%s has no action space. Set its discrete_actions or continuous_actions."
			warnings.append(text % agent.name)
	var is_paid: bool = not agent.reward_sources.is_empty() or agent.reward_each_second != 0
	if agent.control == 0 and not is_paid and not _is_called("add_reward"):
		var text := "Nothing pays %s. Choose its reward_sources, or call add_reward in a script."
		warnings.append(text % agent.name)
	if agent.control == 1 and agent.policy == null:
		warnings.append("%s's control is Policy, but it has no policy." % agent.name)
	if _Nodes.environments(scene).is_empty() and _is_main_scene(scene):
		warnings.append("The scene has no RLEnvironment. Add one anywhere in it.")
	return warnings


static func _of_sensor(sensor: Node, scene: Node) -> Array:
	var warnings := []
	var parent := sensor.get_parent()
	if sensor != scene and not (parent is Node2D if sensor is Node2D else parent is Node3D):
		var kind := "2D" if sensor is Node2D else "3D"
		if _Nodes.is_agent(parent):
			var text := "%s will not move, since its agent has no transform. Make that an RLAgent%s."
			warnings.append(text % [sensor.name, kind])
	if "collision_mask" in sensor and sensor.collision_mask == 0:
		warnings.append("%s's collision_mask is empty, so it sees nothing." % sensor.name)
	if "target" in sensor and sensor.get_node_or_null(sensor.target) == null:
		warnings.append("%s has no target. Choose the node that it points at." % sensor.name)
	for size: String in _SIZES:
		if size in sensor and sensor.get(size) <= 0:
			warnings.append("%s's %s must be above 0." % [sensor.name, size])
	var groups: Array = Array(sensor.groups) if "groups" in sensor else []
	for group: String in [sensor.group] if "group" in sensor else groups:
		var known: Variant = _search("groups", _ProjectFiles.group_names)
		if known != null and not group in known and not scene.get_tree().has_group(group):
			warnings.append(_Readings.unknown_group(sensor, group, known))
	return warnings


static func _scene_of(node: Node) -> Node:
	while node.owner != null:
		node = node.owner
	return node


# Any other may be one part of a game, such as its player.
static func _is_main_scene(scene: Node) -> bool:
	var main: String = ProjectSettings.get_setting("application/run/main_scene")
	if main.begins_with("uid://"):
		main = ResourceUID.get_id_path(ResourceUID.text_to_id(main))
	return main in ["", scene.scene_file_path]


static func _is_called(names: String) -> bool:
	return _search(names, _ProjectFiles.scripts_match.bind("\\b(%s)\\b" % names))


static func _search(what: String, search: Callable) -> Variant:
	if not _searched.has(what):
		_searched[what] = search.call()
	return _searched[what]
