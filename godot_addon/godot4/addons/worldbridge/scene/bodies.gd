extends RefCounted
## Brings the physics server and the RayCast nodes up to date with a scene that was just reset.

const _Compat = preload("../engine.gd")
const _Nodes = preload("nodes.gd")

const _TRANSFORM_2D = PhysicsServer2D.BODY_STATE_TRANSFORM
const _TRANSFORM_3D = PhysicsServer3D.BODY_STATE_TRANSFORM

var rays := []

var _searched_at := -1
# The nodes whose transform a server has a copy of. They are typed, since that is much faster.
var _mirrored_2d: Array[Node2D] = []
var _mirrored_3d: Array[Node3D] = []
var _bodies_2d: Array[PhysicsBody2D] = []
var _bodies_3d: Array[PhysicsBody3D] = []


## Left alone, a moved kinematic body stays where it was for one more physics step, and there it
## sets off the areas of the new episode. [param tree_changes] counts nodes that came or went.
func finish_teleports(scene: Node, tree_changes: int) -> void:
	if tree_changes != _searched_at:
		_searched_at = tree_changes
		_search(scene)
	for node: Node2D in _mirrored_2d:
		node.force_update_transform()
	for node: Node3D in _mirrored_3d:
		node.force_update_transform()
	for body: PhysicsBody2D in _bodies_2d:
		var known: Transform2D = PhysicsServer2D.body_get_state(body.get_rid(), _TRANSFORM_2D)
		if known != body.global_transform:
			_place(PhysicsServer2D, body)
	for body: PhysicsBody3D in _bodies_3d:
		var known: Transform3D = PhysicsServer3D.body_get_state(body.get_rid(), _TRANSFORM_3D)
		if known != body.global_transform:
			_place(PhysicsServer3D, body)


## Gives a new scene simple shapes of its own. A script that resizes one would otherwise change it
## for every later instance, and one seed would give two episodes.
static func copy_shapes(scene: Node) -> void:
	var copies := {}
	for node: Variant in _Nodes.descendants(scene):
		if not (node is CollisionShape3D or node is CollisionShape2D) or node.shape == null:
			continue
		var kind: String = node.shape.get_class()
		if not (kind.begins_with("Concave") or kind.begins_with("HeightMap")):
			if not copies.has(node.shape):
				copies[node.shape] = node.shape.duplicate()
			node.shape = copies[node.shape]


## A RayCast node otherwise reports what it hit before the last tick moved anything.
func recast_rays() -> void:
	for ray in rays:
		if is_instance_valid(ray) and ray.enabled and ray.is_inside_tree():
			ray.force_raycast_update()


func _search(scene: Node) -> void:
	for list: Array in [rays, _mirrored_2d, _mirrored_3d, _bodies_2d, _bodies_3d]:
		list.clear()
	var draws := _Compat.has_display()
	for node: Variant in _Nodes.descendants(scene):
		if node is RayCast3D or node is RayCast2D:
			rays.append(node)
		elif (node is PhysicsBody3D or node is PhysicsBody2D) and not _is_static(node):
			(_bodies_2d if node is Node2D else _bodies_3d).append(node)
		if node is Node2D or node is Node3D:
			var is_only_drawn: bool = node is MeshInstance3D or not node.is_transform_notification_enabled()
			if draws or not is_only_drawn:
				(_mirrored_2d if node is Node2D else _mirrored_3d).append(node)


static func _is_static(body: Node) -> bool:
	return body.get_class().begins_with("StaticBody")


static func _place(server: Variant, body: Variant) -> void:
	var id: RID = body.get_rid()
	if server.body_get_mode(id) == server.BODY_MODE_KINEMATIC:
		server.body_set_mode(id, server.BODY_MODE_STATIC)
		server.body_set_state(id, server.BODY_STATE_TRANSFORM, body.global_transform)
		server.body_set_mode(id, server.BODY_MODE_KINEMATIC)
