extends RefCounted
## The calls that differ between Godot 4 and Godot 3 by more than a name. This is Godot 4's side.

## The physics ticks after a reset until areas know what overlaps them.
const SETTLING_TICKS = 1
## Whether a timer of `create_timer` can run in physics ticks.
const HAS_PHYSICS_TIMERS = true
## The frames until a timer has fired, and what it gave to queue_free is gone.
const FRAMES_TO_END_TIMERS = 1
## The group of the nodes that draw sensors, which no picture for an agent may show.
const SENSOR_VIEWS = "worldbridge_sensor_views"


static func slice(bytes: PackedByteArray, start: int, end: int) -> PackedByteArray:
	return bytes.slice(start, end)


static func float_bytes(floats: PackedFloat32Array) -> PackedByteArray:
	return floats.to_byte_array()


static func to_floats(bytes: PackedByteArray) -> PackedFloat32Array:
	return bytes.to_float32_array()


static func split(floats: PackedFloat32Array, size: int) -> Array:
	var rows := []
	for start: int in range(0, floats.size(), size):
		rows.append(floats.slice(start, start + size))
	return rows


## Arithmetic makes only these two NaNs, and a search for them is far faster than a loop.
static func has_nan(floats: PackedFloat32Array) -> bool:
	var bits := floats.to_byte_array().to_int32_array()
	return bits.has(0x7FC00000) or bits.has(-0x400000)


## The numbers in a vector, a colour or a quaternion, or null for anything else.
static func components(value: Variant) -> Variant:
	match typeof(value):
		TYPE_VECTOR2, TYPE_VECTOR2I:
			return [value.x, value.y]
		TYPE_VECTOR3, TYPE_VECTOR3I:
			return [value.x, value.y, value.z]
		TYPE_VECTOR4, TYPE_VECTOR4I, TYPE_QUATERNION:
			return [value.x, value.y, value.z, value.w]
		TYPE_COLOR:
			return [value.r, value.g, value.b, value.a]
	return null


static func type_name(value) -> String:
	return type_string(typeof(value))


static func is_text(value) -> bool:
	return value is String or value is StringName


static func is_list(value) -> bool:
	return typeof(value) >= TYPE_ARRAY


## [param value] with the element types of [param like], or null if it cannot have them.
static func typed_like(value, like):
	var types_dictionaries: bool = Engine.get_version_info()["minor"] >= 4
	if not (like is Array or (like is Dictionary and types_dictionaries)):
		return value
	var typed = like.duplicate()
	typed.clear()
	typed.assign(value)
	return typed if typed.size() == value.size() else null


## A value of the type that an array's elements must have, or null if they may have any.
static func element_of(array: Array):
	return type_convert(null, array.get_typed_builtin())


static func open_file(path: String):
	return FileAccess.open(path, FileAccess.READ)


## Every file below a folder, but for hidden ones and those that Godot is told to ignore.
static func list_files(folder: String) -> Array:
	var found := []
	if not FileAccess.file_exists(folder.path_join(".gdignore")):
		for name: String in DirAccess.get_files_at(folder):
			found.append(folder.path_join(name))
		for name: String in DirAccess.get_directories_at(folder):
			found += [] if name.begins_with(".") else list_files(folder.path_join(name))
	return found


static func make_private_folder(path: String) -> bool:
	DirAccess.make_dir_recursive_absolute(path)
	return OS.get_name() == "Windows" or FileAccess.set_unix_permissions(path, 0b111000000) == OK


static func write_private_file(path: String, text: String) -> bool:
	var file := FileAccess.open(path, FileAccess.WRITE)
	if file == null:
		return false
	if OS.get_name() != "Windows":
		FileAccess.set_unix_permissions(path, 0b110000000)
	file.store_string(text)
	return true


static func remove_file(path: String) -> void:
	DirAccess.remove_absolute(path)


static func log_path() -> String:
	var enabled = ProjectSettings.get_setting_with_override("debug/file_logging/enable_file_logging")
	return ProjectSettings.get_setting("debug/file_logging/log_path") if enabled else ""


static func status(peer: StreamPeerTCP) -> int:
	peer.poll()
	return peer.get_status()


## Returns the port, or 0.
static func listen_on_free_port(server: TCPServer) -> int:
	return server.get_local_port() if server.listen(0, "127.0.0.1") == OK else 0


static func disable_vsync() -> void:
	if has_display():
		DisplayServer.window_set_vsync_mode(DisplayServer.VSYNC_DISABLED)


## A headless window is 64 pixels wide, and a game that asks for its size would play in that.
static func size_headless_window(tree: SceneTree) -> void:
	if has_display():
		return
	var size := Vector2i()
	for axis: int in 2:
		var key: String = ["width", "height"][axis]
		size[axis] = ProjectSettings.get_setting("display/window/size/window_%s_override" % key)
		if size[axis] <= 0:
			size[axis] = ProjectSettings.get_setting("display/window/size/viewport_" + key)
	tree.root.size = size


## Has a node process after every other, paused or not.
static func process_last(node: Node) -> void:
	node.process_mode = Node.PROCESS_MODE_ALWAYS
	node.process_priority = 1 << 30
	node.process_physics_priority = 1 << 30


## As when Godot changes scene, it is the current one by the time of its _ready.
static func add_current_scene(tree: SceneTree, scene: Node) -> void:
	scene.tree_entered.connect(tree.set_current_scene.bind(scene), CONNECT_ONE_SHOT)
	tree.root.add_child(scene)


static func add_hidden_child(parent: Node, child: Node) -> void:
	parent.add_child(child, false, Node.INTERNAL_MODE_BACK)


static func is_engine_group(name: String) -> bool:
	return name.begins_with("_")


static func connect_to(source: Object, signal_name: String, target: Object, method: String) -> void:
	if not source.is_connected(signal_name, Callable(target, method)):
		source.connect(signal_name, Callable(target, method))


## Connects the signals of a node's script to what, outside [param root], they reach from another.
static func copy_connections(from: Node, to: Node, root: Node) -> void:
	for each: Dictionary in from.get_script().get_script_signal_list() if from.get_script() else []:
		for connection: Dictionary in from.get_signal_connection_list(each["name"]):
			var callable: Callable = connection["callable"]
			var target := callable.get_object()
			var is_inside: bool = target is Node and (target == root or root.is_ancestor_of(target))
			if is_inside or not to.has_signal(each["name"]):
				continue
			if not to.is_connected(each["name"], callable):
				to.connect(each["name"], callable, connection["flags"])


## Calls a node's method once the tree has next gone through its timers.
static func call_after_timers(
	node: Node, method: String, arguments: Array, in_physics: bool
) -> void:
	var timer := node.get_tree().create_timer(0, true, in_physics)
	timer.timeout.connect(Callable(node, method).bindv(arguments))


## Drops the timers that would call the tree itself, such as its quit().
static func disconnect_timers(tree: SceneTree) -> void:
	for connection: Dictionary in tree.get_incoming_connections():
		if connection["signal"].get_object() is SceneTreeTimer:
			connection["signal"].disconnect(connection["callable"])


## Runs a tween to its end, if it has one.
static func finish_tween(tween: Tween) -> void:
	if tween.get_loops_left() >= 0:
		tween.custom_step(3600.0)


static func pressed_actions() -> Array:
	if not Input.is_anything_pressed():
		return []
	return InputMap.get_actions().filter(Input.is_action_pressed)


static func button_name(event: InputEvent) -> String:
	if event is InputEventKey:
		return "key %d %d" % [event.keycode, event.physical_keycode]
	return "%s %d %d" % [event.get_class(), event.device, event.button_index]


static func keep_window_alive() -> void:
	DisplayServer.process_events()


static func has_display() -> bool:
	return DisplayServer.get_name() != "headless"


static func line_material() -> Material:
	var material := StandardMaterial3D.new()
	material.shading_mode = BaseMaterial3D.SHADING_MODE_UNSHADED
	material.vertex_color_is_srgb = true
	material.vertex_color_use_as_albedo = true
	return material


static func new_viewport(size: Vector2) -> Viewport:
	var viewport := SubViewport.new()
	viewport.size = size
	viewport.render_target_update_mode = SubViewport.UPDATE_DISABLED
	return viewport


## Draws the viewport as the scene stands now.
static func photograph(viewport: Viewport) -> Image:
	if viewport is SubViewport:
		viewport.render_target_update_mode = SubViewport.UPDATE_ONCE
	var tree := viewport.get_tree()
	tree.call_group(SENSOR_VIEWS, "hide")
	RenderingServer.force_draw(false)
	tree.call_group(SENSOR_VIEWS, "show")
	var image := viewport.get_texture().get_image()
	image.convert(Image.FORMAT_RGB8)
	return image


## What casts a sensor's rays. A RayCast node is faster than a query, whose hit is a Dictionary.
## Godot copies its exceptions for each ray, so a body becomes one only once a ray has hit it.
static func ray_caster(sensor: Node, old: Variant, ignored: Array) -> Array:
	var ray: Variant = null if old == null else old[0]
	if ray == null:
		ray = RayCast2D.new() if sensor is Node2D else RayCast3D.new()
		ray.enabled = false
		ray.visible = false
		ray.top_level = true
		add_hidden_child(sensor, ray)
	ray.clear_exceptions()
	return [ray, ignored.duplicate()]


## A ray sensor's values. [param ends] are its rays' ends along the axes of [param pose].
static func cast_rays_3d(
	sensor: Node, pose: Transform3D, caster: Array, ends: PackedVector3Array
) -> PackedFloat32Array:
	var ray: RayCast3D = caster[0]
	var ignored: Array = caster[1]
	var origin := pose.origin
	var length: float = sensor.length
	var groups: PackedStringArray = sensor.groups
	ray.set_transform(pose)
	ray.set_collision_mask(sensor.collision_mask)
	ray.set_collide_with_areas(sensor.sees_areas)
	var stride := 1 + groups.size()
	var values := PackedFloat32Array()
	values.resize(stride * ends.size())
	var index := 0
	for end: Vector3 in ends:
		ray.set_target_position(end)
		ray.force_raycast_update()
		if ray.is_colliding():
			if ignored.has(ray.get_collider_rid()):
				ignored.erase(ray.get_collider_rid())
				ray.add_exception_rid(ray.get_collider_rid())
				return cast_rays_3d(sensor, pose, caster, ends)
			values[index] = 1.0 - origin.distance_to(ray.get_collision_point()) / length
			if stride > 1:
				_flag_groups(values, index + 1, ray.get_collider(), groups)
		index += stride
	return values


## As [method cast_rays_3d]. The two are apart because typed calls are twice as fast.
static func cast_rays_2d(
	sensor: Node, pose: Transform2D, caster: Array, ends: PackedVector2Array
) -> PackedFloat32Array:
	var ray: RayCast2D = caster[0]
	var ignored: Array = caster[1]
	var origin := pose.origin
	var length: float = sensor.length
	var groups: PackedStringArray = sensor.groups
	ray.set_transform(pose)
	ray.set_collision_mask(sensor.collision_mask)
	ray.set_collide_with_areas(sensor.sees_areas)
	var stride := 1 + groups.size()
	var values := PackedFloat32Array()
	values.resize(stride * ends.size())
	var index := 0
	for end: Vector2 in ends:
		ray.set_target_position(end)
		ray.force_raycast_update()
		if ray.is_colliding():
			if ignored.has(ray.get_collider_rid()):
				ignored.erase(ray.get_collider_rid())
				ray.add_exception_rid(ray.get_collider_rid())
				return cast_rays_2d(sensor, pose, caster, ends)
			values[index] = 1.0 - origin.distance_to(ray.get_collision_point()) / length
			if stride > 1:
				_flag_groups(values, index + 1, ray.get_collider(), groups)
		index += stride
	return values


static func box_query_3d(size: Vector3, mask: int):
	var query := PhysicsShapeQueryParameters3D.new()
	query.shape = BoxShape3D.new()
	query.shape.size = size
	query.collision_mask = mask
	return query


static func box_query_2d(size: Vector2, mask: int):
	var query := PhysicsShapeQueryParameters2D.new()
	query.shape = RectangleShape2D.new()
	query.shape.size = size
	query.collision_mask = mask
	return query


static func _flag_groups(
	values: PackedFloat32Array, first: int, collider: Object, groups: PackedStringArray
) -> void:
	if collider is Node:
		for index: int in groups.size():
			values[first + index] = float(collider.is_in_group(groups[index]))
