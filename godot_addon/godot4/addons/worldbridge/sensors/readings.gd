extends RefCounted
## What the 2D and 3D sensors have in common.

const _Advice = preload("../scene/advice.gd")
const _Compat = preload("../engine.gd")
const _ProjectFiles = preload("../scene/project_files.gd")

const IDLE = Color(0.45, 0.8, 1.0, 0.55)
const HIT = Color(1.0, 0.8, 0.25)
const IN_GROUP = Color(1.0, 0.3, 0.35)


## The bodies and areas that carry a sensor, which it must not see.
static func carriers(sensor: Node) -> Array:
	var found := []
	var node := sensor.get_parent()
	while node != null:
		if node is CollisionObject3D or node is CollisionObject2D:
			found.append(node.get_rid())
		node = node.get_parent()
	return found


## The angle of each ray in a fan, in radians, from its left edge to its right.
static func angles(count: int, spread_degrees: float) -> Array:
	var spread := deg_to_rad(spread_degrees)
	# A full circle has no two edges, so it has one gap more, and always a ray straight ahead.
	var is_circle := spread_degrees >= 360
	var gaps := count if is_circle else count - 1
	var ahead := float(count >> 1) if is_circle else gaps / 2.0
	var found := []
	for index in count:
		found.append(spread * (index - ahead) / gaps if gaps > 0 else 0.0)
	return found


## One cell's values: a flag for each group or, with no groups, one for anything at all.
static func add_cell(values: Array, overlaps: Array, groups) -> void:
	if groups.size() == 0:
		values.append(0.0 if overlaps.is_empty() else 1.0)
	for group in groups:
		values.append(0.0)
		for overlap in overlaps:
			if _is_in(overlap["collider"], group):
				values[-1] = 1.0


## Checks, once, each group that is empty. The game may fill it later, if it knows the name.
static func check_groups(sensor: Node, groups) -> void:
	var tree := sensor.get_tree()
	for group in groups:
		var mark := "worldbridge_group_%d" % hash(group)
		if tree.has_meta(mark) or not tree.get_nodes_in_group(group).is_empty():
			continue
		var known = _ProjectFiles.group_names()
		if known != null and not group in known:
			push_error("worldbridge: " + unknown_group(sensor, group, known))
			return
		tree.set_meta(mark, true)
		if known == null:
			push_warning("%s looks for the group '%s', which has no nodes." % [sensor.name, group])


static func unknown_group(sensor: Node, group: String, known: Array) -> String:
	var text := "%s looks for the group '%s', which no node of the project is put in. %s"
	var way_out := _Advice.suggest(group, known) if known else "Add a node to it, or remove it."
	return text % [sensor.name, group, way_out]


## Whether a sensor is to be drawn: in the editor, and in a window of a game that it runs.
static func is_drawn(sensor: Node) -> bool:
	if Engine.is_editor_hint():
		return true
	var is_watched := _Compat.has_display() and OS.get_environment("WORLDBRIDGE_DRAWS") != "hidden"
	return sensor.draw_hits and is_watched and OS.has_feature("editor")


## A line for each ray: its start, its end or its hit, and its colour.
static func ray_lines(origin, ends, values, stride: int) -> Array:
	var lines := []
	for index in ends.size():
		var nearness: float = values[index * stride] if values else 0.0
		var color := HIT if nearness > 0 else IDLE
		for flag in range(1, stride if values else 0):
			color = IN_GROUP if values[index * stride + flag] > 0 else color
		lines.append([origin, origin + (ends[index] - origin) * (1 - nearness), color])
	return lines


## The lines around a polygon.
static func outline(corners: Array, color: Color) -> Array:
	var lines := []
	for index in corners.size():
		lines.append([corners[index - 1], corners[index], color])
	return lines


## The colour of one of a grid's cells.
static func cell_color(values, cell: int, groups) -> Color:
	var stride := maxi(groups.size(), 1)
	for flag in stride if values else 0:
		if values[cell * stride + flag] > 0:
			return IN_GROUP if groups.size() > 0 else HIT
	return IDLE


## The node that a position sensor points at, or null.
static func target_of(sensor: Node, path: NodePath):
	var target = sensor.get_node_or_null(path)
	if target == null:
		push_error("worldbridge: %s's target '%s' is not in the scene." % [sensor.name, path])
	return target


## A camera sensor's picture, or null.
static func photograph(sensor: Node, viewport: Viewport):
	if _Compat.has_display():
		return _Compat.photograph(viewport)
	var text := "worldbridge: the camera %s needs a display, and Godot is headless. Use %s, under "
	text += "Xvfb if there is no screen."
	push_error(text % [sensor.name, _Advice.setting("headless", false)])
	return null


static func _is_in(collider, group: String) -> bool:
	return collider is Node and collider.is_in_group(group)
