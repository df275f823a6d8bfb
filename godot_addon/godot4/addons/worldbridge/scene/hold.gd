extends RefCounted
## Keeps a game's scripts, timers and animations still for a few ticks.

const _Nodes = preload("nodes.gd")

var _tree: SceneTree
var _has_paused := false
## Each node that is held by itself, with what it was processing.
var _held := []


func _init(tree: SceneTree) -> void:
	_tree = tree


## Holds the whole game. Physics may run on, so that bodies and areas stand where they were put.
func pause(with_physics: bool) -> void:
	_has_paused = true
	pause_tree(_tree, with_physics)


static func pause_tree(tree: SceneTree, with_physics: bool) -> void:
	tree.paused = true
	PhysicsServer3D.set_active(with_physics)
	PhysicsServer2D.set_active(with_physics)


## Holds the nodes below [param root] that would run, while the rest of the game goes on.
func stop_nodes(root: Node) -> void:
	for node: Node in _Nodes.descendants(root):
		if node.can_process():
			var flags := [
				node.is_processing(),
				node.is_physics_processing(),
				node.is_processing_internal(),
				node.is_physics_processing_internal(),
			]
			if true in flags:
				_held.append([node, flags])
				_switch(node, flags, false)


func release() -> void:
	if _has_paused:
		_has_paused = false
		_tree.paused = false
	for each: Array in _held:
		if is_instance_valid(each[0]):
			_switch(each[0], each[1], true)
	_held.clear()


static func _switch(node: Node, flags: Array, on: bool) -> void:
	if flags[0]:
		node.set_process(on)
	if flags[1]:
		node.set_physics_process(on)
	if flags[2]:
		node.set_process_internal(on)
	if flags[3]:
		node.set_physics_process_internal(on)
