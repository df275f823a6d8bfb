extends Reference
## The work of RLNearest2D and RLNearest3D.

const _Compat = preload("../engine.gd")
const _Readings = preload("readings.gd")


## [param zero] is the zero vector of the sensor's space.
static func read(sensor: Node, zero) -> PoolRealArray:
	var values := []
	var pose = sensor.get_pose()
	var to_own_axes = pose.affine_inverse()
	var nodes := _find(sensor)
	for node in nodes:
		var offset = to_own_axes * node.global_transform.origin
		var velocity = node.get("linear_velocity" if "linear_velocity" in node else "velocity")
		if typeof(velocity) != typeof(zero):
			velocity = zero
		values.append(1.0 - offset.length() / sensor.max_distance)
		values += _Compat.components(offset.normalized())
		values += _Compat.components(to_own_axes * (pose.origin + velocity) / sensor.max_speed)
	for _missing in (sensor.count - nodes.size()) * (1 + 2 * _Compat.components(zero).size()):
		values.append(0.0)
	return PoolRealArray(values)


static func lines(sensor: Node) -> Array:
	var found := []
	for node in _find(sensor):
		found.append([sensor.global_transform.origin, node.global_transform.origin, _Readings.IN_GROUP])
	return found


static func _find(sensor: Node) -> Array:
	var members := sensor.get_tree().get_nodes_in_group(sensor.group)
	if members.empty() and not Engine.editor_hint:
		_Readings.check_groups(sensor, [sensor.group])
	var origin = sensor.global_transform.origin
	var distances := []
	var nodes := []
	for node in members:
		var is_alike: bool = node is Node2D if sensor is Node2D else node is Spatial
		if not is_alike or node.is_a_parent_of(sensor) or node.is_queued_for_deletion():
			continue
		var distance: float = origin.distance_to(node.get("global_transform").origin)
		if distance < sensor.max_distance:
			var rank := distances.bsearch(distance, false)
			distances.insert(rank, distance)
			nodes.insert(rank, node)
	if nodes.size() > sensor.count:
		nodes.resize(sensor.count)
	return nodes
