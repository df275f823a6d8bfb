extends Reference
## Makes a part of a running game again: a new instance of its scene file, in the old one's place.

const _Bodies = preload("bodies.gd")
const _Compat = preload("../engine.gd")
const _EnvWorld = preload("../rl_env_world.gd")
const _Nodes = preload("nodes.gd")

const _EXPORTED = PROPERTY_USAGE_SCRIPT_VARIABLE | PROPERTY_USAGE_STORAGE

## Whether the environment has a scene file to itself. If not, nothing can be made again.
var has_file := false
## The instance that is in the game.
var root = null

var _packed: PackedScene
var _environment_path := NodePath()
## What was set on the instance from outside its file: values by property, by node path.
var _settings := {}
## The instance that is made, and not yet in the tree.
var _next = null
# Where the last instance stood.
var _name := ""
var _parent = null
var _owner = null
var _index := 0
var _groups := []


## Call before the environment's _ready has changed anything.
func _init(environment: Node) -> void:
	root = _Nodes.scope(environment)
	if root.filename == "":
		root = root.owner
	if root == null or root.filename == "" or _Nodes.environments(root).size() != 1:
		root = null
		return
	has_file = true
	_note_place()
	_packed = load(root.filename)
	_environment_path = root.get_path_to(environment)
	for node in _Nodes.descendants(root):
		if node == root or node == environment or node is _EnvWorld or _Nodes.is_agent(node):
			_settings[root.get_path_to(node)] = _exported(node)
	if root is Node2D or root is Spatial:
		_settings[NodePath(".")]["transform"] = root.transform


func _notification(what: int) -> void:
	if what == NOTIFICATION_PREDELETE and is_instance_valid(_next):
		_next.free()


## Frees the instance that is in the game, once the next has what was connected to it.
func free_scene() -> void:
	if is_instance_valid(root):
		_note_place()
	if _next == null:
		_next = _instantiate()
	if is_instance_valid(root):
		root.free()


## The next instance's environment, between [method free_scene] and [method add_next].
func next_environment() -> Node:
	return _next.get_node(_environment_path)


## Puts the next instance where the last one stood.
func add_next() -> void:
	root = _next
	_next = null
	for group in _groups:
		if not _Compat.is_engine_group(str(group)):
			root.add_to_group(group)
	var tree: SceneTree = _parent.get_tree()
	if _parent == tree.root and tree.current_scene == null:
		_Compat.add_current_scene(tree, root)
	else:
		_parent.add_child(root)
		root.owner = _owner
	if root.get_parent() == _parent:
		var index: int = int(min(_index, _parent.get_child_count() - 1))
		_parent.move_child(root, index)


func _note_place() -> void:
	if root.get_parent() != null:
		_name = root.name
		_parent = root.get_parent()
		_owner = root.owner
		_index = root.get_index()
		_groups = root.get_groups()


func _instantiate() -> Node:
	var made := _packed.instance()
	made.name = _name
	for path in _settings:
		var node := made.get_node_or_null(path)
		var old: Node = root.get_node_or_null(path) if is_instance_valid(root) else null
		if node == null:
			continue
		var settings: Dictionary = _settings[path].duplicate(true)
		if old != null:
			_Compat.copy_connections(old, node, root)
			if _Nodes.is_agent(old):
				settings["policy"] = old.policy
		for name in settings:
			if var2bytes(node.get(name)) != var2bytes(settings[name]):
				node.set(name, settings[name])
	_Bodies.copy_shapes(made)
	return made


static func _exported(node: Node) -> Dictionary:
	var values := {}
	for property in node.get_property_list():
		if property["usage"] & _EXPORTED == _EXPORTED:
			var value = node.get(property["name"])
			if not _belongs_to_instance(value):
				values[property["name"]] = value
	return values.duplicate(true)


static func _belongs_to_instance(value) -> bool:
	if value is Array or value is Dictionary:
		for item in value.values() if value is Dictionary else value:
			if _belongs_to_instance(item):
				return true
	return value is Node or (value is Resource and value.resource_local_to_scene)
