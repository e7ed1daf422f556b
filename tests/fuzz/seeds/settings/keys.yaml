target: x
window: {length: 2, series: [city, y], order_by: [day, count], pad: true}
columns: {day: {type: datetime, timezone: Asia/Kolkata}}
