extends Reference
## Brings the physics server and the RayCast nodes up to date with a scene that was just reset.

const _Compat = preload("../engine.gd")
const _Nodes = preload("nodes.gd")

var rays := []
## Nodes have been added since the scene was last searched.
var is_stale := true

## The nodes whose transform a server has a copy of.
var _mirrored := []
var _bodies := []


## Left alone, a moved kinematic body stays where it was for one more physics step, and there it
## sets off the areas of the new episode.
func finish_teleports(scene: Node) -> void:
	if is_stale:
		_search(scene)
	for node in _mirrored:
		if is_instance_valid(node) and node.is_inside_tree():
			node.force_update_transform()
	for body in _bodies:
		if is_instance_valid(body) and body.is_inside_tree():
			_place(PhysicsServer if body is PhysicsBody else Physics2DServer, body)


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
	is_stale = false
	rays.clear()
	_mirrored.clear()
	_bodies.clear()
	var draws := _Compat.has_display()
	for node in _Nodes.descendants(scene):
		if node is RayCast or node is RayCast2D:
			rays.append(node)
		elif node is PhysicsBody or node is PhysicsBody2D:
			_bodies.append(node)
		if node is Spatial or node is Node2D:
			if draws or node.is_transform_notification_enabled():
				_mirrored.append(node)


static func _place(server, body) -> void:
	var id: RID = body.get_rid()
	if server.body_get_mode(id) != server.BODY_MODE_KINEMATIC:
		return
	if server.body_get_state(id, server.BODY_STATE_TRANSFORM) != body.global_transform:
		server.body_set_mode(id, server.BODY_MODE_STATIC)
		server.body_set_state(id, server.BODY_STATE_TRANSFORM, body.global_transform)
		server.body_set_mode(id, server.BODY_MODE_KINEMATIC)
