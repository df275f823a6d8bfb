extends Reference
## Brings the physics server and the RayCast nodes up to date with a scene that was just reset.

const _Compat = preload("../engine.gd")
const _Nodes = preload("nodes.gd")

const _TRANSFORM_2D = Physics2DServer.BODY_STATE_TRANSFORM
const _TRANSFORM_3D = PhysicsServer.BODY_STATE_TRANSFORM

var rays := []

var _searched_at := -1
# The nodes whose transform a server has a copy of. They are typed, since that is much faster.
var _mirrored_2d: Array = []
var _mirrored_3d: Array = []
var _bodies_2d: Array = []
var _bodies_3d: Array = []


## Left alone, a moved kinematic body stays where it was for one more physics step, and there it
## sets off the areas of the new episode. [param tree_changes] counts nodes that came or went.
func finish_teleports(scene: Node, tree_changes: int) -> void:
	if tree_changes != _searched_at:
		_searched_at = tree_changes
		_search(scene)
	for node in _mirrored_2d:
		node.force_update_transform()
	for node in _mirrored_3d:
		node.force_update_transform()
	for body in _bodies_2d:
		var known: Transform2D = Physics2DServer.body_get_state(body.get_rid(), _TRANSFORM_2D)
		if known != body.global_transform:
			_place(Physics2DServer, body)
	for body in _bodies_3d:
		var known: Transform = PhysicsServer.body_get_state(body.get_rid(), _TRANSFORM_3D)
		if known != body.global_transform:
			_place(PhysicsServer, body)


## Gives a new scene simple shapes of its own. A script that resizes one would otherwise change it
## for every later instance, and one seed would give two episodes.
static func copy_shapes(scene: Node) -> void:
	var copies := {}
	for node in _Nodes.descendants(scene):
		if not (node is CollisionShape or node is CollisionShape2D) or node.shape == null:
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
	for list in [rays, _mirrored_2d, _mirrored_3d, _bodies_2d, _bodies_3d]:
		list.clear()
	var draws := _Compat.has_display()
	for node in _Nodes.descendants(scene):
		if node is RayCast or node is RayCast2D:
			rays.append(node)
		elif (node is PhysicsBody or node is PhysicsBody2D) and not _is_static(node):
			(_bodies_2d if node is Node2D else _bodies_3d).append(node)
		if node is Node2D or node is Spatial:
			var is_only_drawn: bool = node is MeshInstance or not node.is_transform_notification_enabled()
			if draws or not is_only_drawn:
				(_mirrored_2d if node is Node2D else _mirrored_3d).append(node)


static func _is_static(body: Node) -> bool:
	return body.get_class().begins_with("StaticBody")


static func _place(server, body) -> void:
	var id: RID = body.get_rid()
	if server.body_get_mode(id) == server.BODY_MODE_KINEMATIC:
		server.body_set_mode(id, server.BODY_MODE_STATIC)
		server.body_set_state(id, server.BODY_STATE_TRANSFORM, body.global_transform)
		server.body_set_mode(id, server.BODY_MODE_KINEMATIC)
