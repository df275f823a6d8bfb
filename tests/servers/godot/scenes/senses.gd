# Every sensor but the cameras, each on a body, with a ball ahead and a wall-like ball to the right.
extends RLEnvironment


class Senser extends RLAgent:
	var sensors := {}

	func _ready():
		var body = _ball_3d(StaticBody3D.new(), Vector3(5, 0, 5), 0.3)
		body.rotate_y(PI / 2)
		var food = _ball_3d(Area3D.new(), Vector3(3, 0, 5), 0.4)
		food.add_to_group("food")
		_ball_3d(StaticBody3D.new(), Vector3(5, 0, 4), 0.4)
		_mount(body, food, {"rays3": RLRayFan3D, "grid3": RLGrid3D, "to3": RLRelativePosition3D})
		_ball_3d(StaticBody3D.new(), Vector3(2, 3, 5), 0.4)
		sensors["cone"] = RLRayCone3D.new()
		sensors["cone"].columns = 3
		sensors["cone"].rows = 3
		sensors["cone"].width_degrees = 180
		sensors["cone"].height_degrees = 90
		body.add_child(sensors["cone"])
		sensors["nearest3"] = RLNearest3D.new()
		body.add_child(sensors["nearest3"])
		body = _ball_2d(StaticBody2D.new(), Vector2(500, 500), 30)
		body.rotation = PI / 2
		food = _ball_2d(Area2D.new(), Vector2(500, 700), 40)
		food.add_to_group("food")
		_ball_2d(StaticBody2D.new(), Vector2(400, 500), 40)
		_mount(body, food, {"rays2": RLRayFan2D, "grid2": RLGrid2D, "to2": RLRelativePosition2D})
		sensors["circle"] = RLRayFan2D.new()
		sensors["circle"].rays = 5
		sensors["circle"].length = 1000
		body.add_child(sensors["circle"])
		sensors["upright"] = RLRayFan2D.new()
		sensors["upright"].rays = 4
		sensors["upright"].uses_world_axes = true
		body.add_child(sensors["upright"])
		var runner = _ball_2d(RigidBody2D.new(), Vector2(800, 501), 0.01)
		runner.add_to_group("food")
		runner.gravity_scale = 0
		runner.linear_velocity = Vector2(0, 5)
		sensors["nearest2"] = RLNearest2D.new()
		body.add_child(sensors["nearest2"])
		for key in ["nearest2", "nearest3"]:
			sensors[key].group = "food"
			sensors[key].count = 3
			sensors[key].max_speed = 10
		sensors["rays2"].length = 1000
		sensors["to2"].max_distance = 1000
		sensors["grid2"].cell_size = Vector2(100, 100)
		sensors["grid3"].groups = PackedStringArray()
		sensors["grid2"].groups = PackedStringArray(["food"])

	func _mount(body, food, kinds):
		for key in kinds:
			var sensor = kinds[key].new()
			sensors[key] = sensor
			body.add_child(sensor)
			if key.begins_with("to"):
				sensor.target = food.get_path()
			elif key.begins_with("rays"):
				sensor.rays = 3
				sensor.spread_degrees = 180
				sensor.groups = PackedStringArray(["food"])

	func _ball_3d(body, place, radius):
		body.add_child(CollisionShape3D.new())
		body.get_child(0).shape = SphereShape3D.new()
		body.get_child(0).shape.radius = radius
		body.transform.origin = place
		add_child(body)
		return body

	func _ball_2d(body, place, radius):
		body.add_child(CollisionShape2D.new())
		body.get_child(0).shape = CircleShape2D.new()
		body.get_child(0).shape.radius = radius
		body.position = place
		add_child(body)
		return body

	func set_action(_action):
		pass

	func get_data(_observation_request, _storage):
		var data := {}
		for key in sensors:
			data[key] = sensors[key].read()
		return data


func _init():
	var senser = Senser.new()
	senser.discrete_actions = 2
	add_child(senser)
