extends RefCounted
## Finds the addon's nodes in a scene, and the part of the scene that an RLEnvironment stands for.

# Agents share no base class, and nor do sensors, so nodes are told by an exported variable.
const _AGENT_MARK = "decides_on_request"
const _ENVIRONMENT_MARK = "attach_speed"
const _SENSOR_MARK = "uses_world_axes"


## [param root] and all that is below it, in the tree's order.
static func descendants(root: Node) -> Array:
	var found := [root]
	_add_below(root, found)
	return found


static func agents(root: Node) -> Array:
	return _having(root, _AGENT_MARK)


static func environments(root: Node) -> Array:
	return _having(root, _ENVIRONMENT_MARK)


static func sensors(root: Node) -> Array:
	return _having(root, _SENSOR_MARK)


static func is_agent(node: Node) -> bool:
	return _AGENT_MARK in node


static func is_environment(node: Node) -> bool:
	return _ENVIRONMENT_MARK in node


static func is_sensor(node: Node) -> bool:
	return _SENSOR_MARK in node


## The environment itself if it has agents below it. Otherwise, as much of the scene that holds it
## as has no other environment.
static func scope(environment: Node) -> Node:
	var found := environment
	if environment.owner == null or not agents(environment).is_empty():
		return found
	while found != environment.owner and environments(found.get_parent()).size() == 1:
		found = found.get_parent()
	return found


## Whether one of the addon's nodes has a script of the game's, which extends the addon's.
static func has_own_script(node: Node) -> bool:
	return not node.get_script().resource_path.begins_with("res://addons/worldbridge/")


## Whether a script of the game's defines a method that the addon's defines too.
static func overrides(node: Node, method_name: String) -> bool:
	var definitions := 0
	for method: Dictionary in node.get_script().get_script_method_list():
		definitions += int(method["name"] == method_name)
	return definitions > 1


static func is_in_tree(node: Variant) -> bool:
	return is_instance_valid(node) and node.is_inside_tree()


## Whether a node, or one above it, has been given to queue_free.
static func is_about_to_be_freed(node: Variant) -> bool:
	while is_instance_valid(node):
		if node.is_queued_for_deletion():
			return true
		node = node.get_parent()
	return false


static func _add_below(node: Node, found: Array) -> void:
	for child: Variant in node.get_children():
		found.append(child)
		if child.get_child_count() > 0:
			_add_below(child, found)


static func _having(root: Node, property: String) -> Array:
	var found := []
	for node: Variant in descendants(root):
		if property in node:
			found.append(node)
	return found
