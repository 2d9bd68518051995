package com.example.shop.delivery;

import com.example.shop.Money;
import java.time.LocalDate;

public enum ShippingMethod {
    STANDARD(3, new Money(500)),
    EXPRESS(1, new Money(900));

    private final int calendarDays;
    private final Money fee;

    ShippingMethod(int calendarDays, Money fee) {
        this.calendarDays = calendarDays;
        this.fee = fee;
    }

    public LocalDate arrival(LocalDate orderedOn) {
        return orderedOn.plusDays(calendarDays);
    }

    public Money fee() {
        return fee;
    }
}
