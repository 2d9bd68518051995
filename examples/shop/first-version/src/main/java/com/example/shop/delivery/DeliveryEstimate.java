package com.example.shop.delivery;

import java.time.LocalDate;

/** Words the day on which an order will arrive. */
public final class DeliveryEstimate {
    private final LocalDate today;

    public DeliveryEstimate(LocalDate today) {
        this.today = today;
    }

    public String label(ShippingMethod shipping) {
        LocalDate arrival = shipping.arrival(today);
        if (arrival.equals(today.plusDays(1))) {
            return "Arrives tomorrow";
        }
        return "Arrives " + shortDate(arrival);
    }

    private static String shortDate(LocalDate date) {
        return date.getMonthValue() + "/" + date.getDayOfMonth();
    }
}
