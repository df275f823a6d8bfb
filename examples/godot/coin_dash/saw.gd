extends Area2D

const SPEED := 110.0
const ROOM := Rect2(30, 30, 580, 420)

var velocity := Vector2.RIGHT.rotated(randf() * TAU) * SPEED


func _physics_process(delta: float) -> void:
	position += velocity * delta
	$Blade.rotation += 8 * delta
	for axis: int in 2:
		if position[axis] < ROOM.position[axis] or position[axis] > ROOM.end[axis]:
			var inward := signf(ROOM.get_center()[axis] - position[axis])
			velocity[axis] = inward * absf(velocity[axis])


func _on_body_entered(body: Node2D) -> void:
	body.die()
